#include "text/tokenizer.hpp"

#include <algorithm>
#include <map>

#include "support/error.hpp"
#include "support/text_file.hpp"
#include "text/added_tokens.hpp"
#include "text/bpe.hpp"
#include "text/limits.hpp"
#include "text/normalizer.hpp"
#include "text/pre_tokenizer.hpp"
#include "text/text_stream.hpp"
#include "text/tokenizer_json.hpp"

namespace ck {
namespace {

void check_encodable(std::string_view text) {
  if (text.size() > Tokenizer::max_text_bytes) {
    fail("the text has {}, and the limit is {}", format_bytes(std::ssize(text)),
         format_bytes(Tokenizer::max_text_bytes));
  }
  about("the text", [&] { check_utf8(text); });
}

std::string mark_literal(size_t size, std::span<const TextRange> literal) {
  std::string marks(size, MarkedView::plain);
  for (const auto [begin, end] : literal) {
    if (begin > end || end > size)
      fail("the range {} to {} is not within a text of {} bytes", begin, end, size);
    std::fill_n(marks.data() + begin, end - begin, MarkedView::literal);
  }
  return marks;
}

}  // namespace

struct Tokenizer::Parts {
  explicit Parts(TokenizerSpec spec)
      : normalizer(std::move(spec.normalizer)),
        pre_tokenizer(spec.pre_tokenizer),
        bpe(std::move(spec.bpe)),
        prefix(std::move(spec.prefix)),
        suffix(std::move(spec.suffix)),
        decoder(std::move(spec.decoder)),
        split_special_tokens(spec.split_special_tokens) {
    add_tokens(std::move(spec.added_tokens), spec.chat_markers);
  }

  void add_tokens(std::vector<AddedToken> tokens, std::span<const TokenId> chat_markers) {
    std::vector<AddedToken> raw;
    std::vector<AddedToken> normalized;
    for (AddedToken& token : tokens) {
      added_ids[token.content] = token.id;
      if (token.special) special_ids.push_back(token.id);
      if (token.normalized) {
        token.content = normalize({token.content, mark_literal(token.content.size(), {})}, normalizer).text;
      }
      added_spellings[token.id] = token.special ? "" : token.content;
      (token.normalized ? normalized : raw).push_back(std::move(token));
    }
    std::ranges::sort(special_ids);
    raw_tokens = AddedTokenFinder(raw);
    for (const TokenId id : chat_markers) raw.push_back({id, std::string(bpe.spelling(id)), true});
    raw_chat_tokens = AddedTokenFinder(std::move(raw));
    normalized_tokens = AddedTokenFinder(std::move(normalized));
  }

  void encode(MarkedView input, bool is_chat, std::vector<TokenId>& ids) const {
    // A vocabulary may be able to build a special token by merges, which would undo keeping it as text.
    const auto forbidden = std::span(special_ids).first(input.has_literal() ? special_ids.size() : 0);
    Bpe::Workspace workspace;
    const PreTokenizer::Sink add_words = pre_tokenizer.feeding(
        [&](PreTokenizer::Word word) { bpe.encode(word.text, forbidden, workspace, ids); });
    const auto add_token = [&](TokenId id) { ids.push_back(id); };
    const auto add_raw_text = [&](TextRange raw) {
      const MarkedText normalized = normalize(input.slice(raw), normalizer);
      const auto add_text = [&](TextRange range) {
        add_words({normalized.view().slice(range).text, raw.begin == 0 && range.begin == 0});
      };
      normalized_tokens.split(normalized.view(), add_text, add_token);
    };
    (is_chat ? raw_chat_tokens : raw_tokens).split(input, add_raw_text, add_token);
  }

  // In the order of use.
  AddedTokenFinder raw_tokens, raw_chat_tokens;
  std::vector<NormalizerStage> normalizer;
  AddedTokenFinder normalized_tokens;
  PreTokenizer pre_tokenizer;
  Bpe bpe;
  std::vector<TokenId> prefix, suffix;
  DecoderSpec decoder;
  bool split_special_tokens;

  std::map<std::string, TokenId, std::less<>> added_ids;
  std::map<TokenId, std::string> added_spellings;
  std::vector<TokenId> special_ids;
};

Tokenizer Tokenizer::load(const fs::path& tokenizer_json) {
  TokenizerSpec spec = read_tokenizer_json(tokenizer_json);
  return about(tokenizer_json.string(), [&] { return Tokenizer(std::move(spec)); });
}

Tokenizer::Tokenizer(TokenizerSpec spec) {
  check_limits(spec);
  parts_ = std::make_unique<const Parts>(std::move(spec));
}

Tokenizer::Tokenizer(Tokenizer&&) noexcept = default;
Tokenizer& Tokenizer::operator=(Tokenizer&&) noexcept = default;
Tokenizer::~Tokenizer() = default;

std::vector<TokenId> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  check_encodable(text);
  std::vector<TokenId> ids;
  if (options.add_special_tokens) ids = parts_->prefix;
  std::string marks = mark_literal(text.size(), options.literal);
  if (parts_->split_special_tokens) std::ranges::fill(marks, MarkedView::literal);
  parts_->encode({text, marks}, options.is_chat, ids);
  if (options.add_special_tokens) ids.insert(ids.end(), parts_->suffix.begin(), parts_->suffix.end());
  return ids;
}

std::string Tokenizer::decode(std::span<const TokenId> ids) const {
  TextStream stream(*this);
  std::string text;
  for (const TokenId id : ids) text += stream.push(id);
  text += stream.finish();
  return text;
}

std::optional<TokenId> Tokenizer::find(std::string_view token) const {
  const auto added = parts_->added_ids.find(token);
  return added != parts_->added_ids.end() ? added->second : parts_->bpe.find(token);
}

std::vector<std::string> Tokenizer::special_tokens() const {
  std::vector<std::string> spellings;
  for (const auto& [spelling, id] : parts_->added_ids) {
    if (std::ranges::binary_search(parts_->special_ids, id)) spellings.push_back(spelling);
  }
  return spellings;
}

std::span<const TokenId> Tokenizer::prefix() const { return parts_->prefix; }

std::string_view Tokenizer::visible_spelling(TokenId id) const {
  const auto added = parts_->added_spellings.find(id);
  return added != parts_->added_spellings.end() ? added->second : parts_->bpe.spelling(id);
}

const DecoderSpec& Tokenizer::decoder() const { return parts_->decoder; }

}  // namespace ck
