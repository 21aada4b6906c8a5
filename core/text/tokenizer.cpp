#include "text/tokenizer.hpp"

#include <algorithm>
#include <map>

#include "support/error.hpp"
#include "support/text_file.hpp"
#include "text/added_tokens.hpp"
#include "text/bpe.hpp"
#include "text/frames.hpp"
#include "text/limits.hpp"
#include "text/normalizer.hpp"
#include "text/pre_tokenizer.hpp"
#include "text/text_stream.hpp"
#include "text/tokenizer_json.hpp"
#include "text/unigram.hpp"
#include "text/word_piece.hpp"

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

using WordModel = std::variant<Bpe, WordPiece, Unigram>;

WordModel word_model(const Vocabulary& vocabulary, TokenizerSpec& spec) {
  if (const auto* bpe = std::get_if<BpeSpec>(&spec.model)) return Bpe(vocabulary, *bpe);
  if (const auto* pieces = std::get_if<WordPieceSpec>(&spec.model)) return WordPiece(vocabulary, *pieces);
  return Unigram(vocabulary, std::get<UnigramSpec>(std::move(spec.model)));
}

}  // namespace

struct Tokenizer::Parts {
  explicit Parts(TokenizerSpec spec)
      : normalize(spec.normalizer),
        pre_tokenizer(spec.pre_tokenizer),
        vocabulary(std::move(spec.vocabulary)),
        model(word_model(vocabulary, spec)),
        single(std::move(spec.single)),
        pair(std::move(spec.pair)),
        prefix(opening_of(single)),
        gives_types(spec.gives_types),
        cuts_from_left(spec.cuts_from_left),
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
        token.content = normalize({token.content, mark_literal(token.content.size(), {})}).text;
      }
      added_spellings[token.id] = token.special ? "" : token.content;
      (token.normalized ? normalized : raw).push_back(std::move(token));
    }
    std::ranges::sort(special_ids);
    raw_tokens = AddedTokenFinder(raw);
    for (const TokenId id : chat_markers) raw.push_back({id, std::string(vocabulary.spelling(id)), true});
    raw_chat_tokens = AddedTokenFinder(std::move(raw));
    normalized_tokens = AddedTokenFinder(std::move(normalized));
  }

  /// Without the frame.
  std::vector<TokenId> encode(std::string_view text, const EncodeOptions& options) const {
    check_encodable(text);
    std::string marks = mark_literal(text.size(), options.literal);
    if (split_special_tokens) std::ranges::fill(marks, MarkedView::literal);
    return std::visit([&](const auto& chosen) { return encode(chosen, {text, marks}, options.is_chat); },
                      model);
  }

  template <class Model>
  std::vector<TokenId> encode(const Model& words, MarkedView input, bool is_chat) const {
    std::vector<TokenId> ids;
    // A vocabulary may be able to build a special token by merges, which would undo keeping it as text.
    const auto forbidden = std::span(special_ids).first(input.has_literal() ? special_ids.size() : 0);
    typename Model::Workspace workspace;
    const PreTokenizer::Sink add_words = pre_tokenizer.feeding(
        [&](PreTokenizer::Word word) { words.encode(word.text, forbidden, workspace, ids); });
    const auto add_token = [&](TokenId id) { ids.push_back(id); };
    const auto add_raw_text = [&](TextRange raw) {
      const MarkedText normalized = normalize(input.slice(raw));
      const auto add_text = [&](TextRange range) {
        add_words({normalized.view().slice(range).text, raw.begin == 0 && range.begin == 0});
      };
      normalized_tokens.split(normalized.view(), add_text, add_token);
    };
    (is_chat ? raw_chat_tokens : raw_tokens).split(input, add_raw_text, add_token);
    return ids;
  }

  // In the order of use.
  AddedTokenFinder raw_tokens, raw_chat_tokens;
  Normalizer normalize;
  AddedTokenFinder normalized_tokens;
  PreTokenizer pre_tokenizer;
  Vocabulary vocabulary;
  WordModel model;
  Frame single, pair;
  std::vector<TokenId> prefix;
  bool gives_types, cuts_from_left;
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
  std::vector<TokenId> ids = parts_->encode(text, options);
  if (!options.add_special_tokens) return ids;
  return fill_frame(parts_->single, ids, {}, 0, false).ids;
}

Encoding Tokenizer::encode_input(std::string_view first, std::optional<std::string_view> second,
                                 int64_t max_length) const {
  if (second && parts_->pair.empty()) fail("the tokenizer does not say how to put two texts together");
  Encoding input = fill_frame(second ? parts_->pair : parts_->single, parts_->encode(first, {}),
                              parts_->encode(second.value_or(""), {}), max_length, parts_->cuts_from_left);
  if (!parts_->gives_types) std::ranges::fill(input.types, 0);
  return input;
}

std::string Tokenizer::decode(std::span<const TokenId> ids) const {
  TextStream stream(*this);
  std::string text;
  for (const TokenId id : ids) text += stream.push(id);
  text += stream.finish();
  return text;
}

TokenId Tokenizer::size() const {
  const auto& added = parts_->added_spellings;
  return std::max(parts_->vocabulary.size(), added.empty() ? 0 : added.rbegin()->first + 1);
}

std::optional<TokenId> Tokenizer::find(std::string_view token) const {
  const auto added = parts_->added_ids.find(token);
  return added != parts_->added_ids.end() ? added->second : parts_->vocabulary.find(token);
}

std::vector<std::string> Tokenizer::special_tokens() const {
  std::vector<std::string> spellings;
  for (const auto& [spelling, id] : parts_->added_ids) {
    if (std::ranges::binary_search(parts_->special_ids, id)) spellings.push_back(spelling);
  }
  return spellings;
}

std::span<const TokenId> Tokenizer::prefix() const { return parts_->prefix; }

bool Tokenizer::cuts_from_left() const { return parts_->cuts_from_left; }

std::string_view Tokenizer::visible_spelling(TokenId id) const {
  const auto added = parts_->added_spellings.find(id);
  return added != parts_->added_spellings.end() ? added->second : parts_->vocabulary.spelling(id);
}

const DecoderSpec& Tokenizer::decoder() const { return parts_->decoder; }

}  // namespace ck
