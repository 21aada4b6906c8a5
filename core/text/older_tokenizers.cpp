#include "text/older_tokenizers.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>

#include "support/error.hpp"
#include "support/text_file.hpp"
#include "text/regex.hpp"
#include "text/sentencepiece.hpp"
#include "text/tokenizer_folder.hpp"
#include "text/tokenizer_json.hpp"
#include "text/white_space.hpp"

namespace ck {
namespace {

using PieceType = SentencePieceModel::Type;

std::string_view take_line(std::string_view& rest) {
  const std::string_view line = rest.substr(0, rest.find('\n'));
  rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  return line;
}

void read_merge_lines(std::string_view rest, BpeSpec& bpe) {
  for (int64_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = take_line(rest);
    if (line.empty() || line.starts_with("#version")) continue;
    auto pair = split_merge(line);
    if (!pair) fail("line {}: expected two tokens", number);
    bpe.merges.push_back(std::move(*pair));
  }
}

std::vector<TokenId> pieces_of_type(const SentencePieceModel& model, PieceType type) {
  std::vector<TokenId> ids;
  for (TokenId id = 0; id < std::ssize(model.pieces); ++id) {
    if (model.pieces[id].type == type) ids.push_back(id);
  }
  return ids;
}

// A fine-tune may give a spare piece a new spelling, unless another piece keeps that spelling.
void rename_pieces(const NumberedTokens& numbered, std::vector<std::string>& vocabulary) {
  std::set<std::string> kept;
  for (TokenId id = 0; id < std::ssize(vocabulary); ++id) {
    if (!numbered.contains(id)) kept.insert(vocabulary[id]);
  }
  for (const auto& [id, token] : numbered) {
    if (id < std::ssize(vocabulary) && !token.content.empty() && !kept.contains(token.content))
      vocabulary[id] = token.content;
  }
}

/// A pattern for the longest of the tokens.
std::string any_of_tokens(std::vector<TokenId> ids, const std::vector<std::string>& vocabulary) {
  std::ranges::stable_sort(ids, std::greater{}, [&](TokenId id) { return vocabulary[id].size(); });
  std::string pattern;
  for (const TokenId id : ids) {
    if (!pattern.empty()) pattern += '|';
    pattern += Regex::escape(vocabulary[id]);
  }
  return pattern;
}

void add_stages_of_model(const SentencePieceModel& model, bool legacy, TokenizerSpec& spec) {
  constexpr const char* marker = "▁";
  auto& bpe = std::get<BpeSpec>(spec.model);
  if (model.maps_characters) fail("precompiled_charsmap is not supported");
  if (model.remove_extra_whitespaces) fail("remove_extra_whitespaces is not supported");
  if (!model.escape_whitespaces) fail("escape_whitespaces must be on");
  spec.normalizer.emplace_back(stage::Replace{" ", marker});
  spec.decoder.replacements = {{marker, " "}};
  if (model.byte_fallback) spec.decoder.bytes = DecoderSpec::Bytes::fallback;
  if (model.add_dummy_prefix) {
    using Prefix = stage::Metaspace::Prefix;
    // Metaspace leaves a text that begins with a space as it is, but SentencePiece does not.
    if (legacy) spec.normalizer.emplace_back(stage::Replace{marker, "▁▁", true});
    spec.pre_tokenizer.emplace_back(
        stage::Metaspace{.prefix = legacy ? Prefix::always : Prefix::first, .split = false});
    spec.decoder.strip = " ";
    spec.decoder.strip_count = 1;
  }
  if (const std::vector<TokenId> whole = pieces_of_type(model, PieceType::user_defined); !whole.empty()) {
    spec.pre_tokenizer.emplace_back(stage::Split{any_of_tokens(whole, spec.vocabulary)});
    bpe.ignore_merges = true;
  }
  bpe.byte_fallback = model.byte_fallback;
  bpe.merge_order = pieces_of_type(model, PieceType::normal);
  std::ranges::stable_sort(bpe.merge_order, std::greater{},
                           [&](TokenId id) { return model.pieces[id].score; });
}

void add_special_pieces(const SentencePieceModel& model, TokenizerSettings& settings) {
  if (settings.extra_is_final) return;
  settings.extra.clear();
  for (const auto& [text, score, type] : model.pieces) {
    if (type == PieceType::control ||
        (type == PieceType::user_defined && settings.kind != TokenizerClass::generic))
      settings.extra.push_back({.content = text, .special = type == PieceType::control});
  }
}

}  // namespace

TokenizerSpec read_vocabulary_and_merges(const fs::path& folder) {
  TokenizerSpec spec{.vocabulary = read_vocabulary(Json::load(folder / tokenizer_files::vocabulary))};
  const fs::path path = folder / tokenizer_files::merges;
  const std::string text = read_text(path, Json::max_file_bytes);
  about(path.string(), [&] { read_merge_lines(text, std::get<BpeSpec>(spec.model)); });
  return spec;
}

TokenizerSpec read_word_pieces(const fs::path& folder, const TokenizerSettings& settings) {
  const fs::path path = folder / tokenizer_files::word_pieces;
  const std::string text = read_text(path, Json::max_file_bytes);
  WordPieceSpec pieces;
  if (const NamedToken* unknown = settings.find("unk_token")) pieces.unknown_token = unknown->token.content;
  TokenizerSpec spec{.model = pieces};
  for (std::string_view rest = text; !rest.empty();) {
    if (std::ssize(spec.vocabulary) > max_token_id)
      fail("{}: its ids are over the limit of {}", path.string(), max_token_id);
    const std::string_view line = take_line(rest);
    spec.vocabulary.emplace_back(line.substr(0, skip_spaces_back(line, line.size(), 0)));
  }
  return spec;
}

TokenizerSpec read_sentencepiece(const fs::path& folder, TokenizerSettings& settings,
                                 NumberedTokens& numbered) {
  const fs::path path = folder / tokenizer_files::sentencepiece;
  const SentencePieceModel model = SentencePieceModel::read(path);
  TokenizerSpec spec{.model = BpeSpec{.fuse_unknown = true}};
  auto& bpe = std::get<BpeSpec>(spec.model);
  for (const SentencePieceModel::Piece& piece : model.pieces) spec.vocabulary.push_back(piece.text);
  if (settings.kind != TokenizerClass::generic) {
    bpe.byte_fallback = true;
    bpe.merge_order.resize(model.pieces.size());
    std::iota(bpe.merge_order.begin(), bpe.merge_order.end(), 0);
  } else {
    rename_pieces(numbered, spec.vocabulary);
    const bool legacy = settings.config.boolean_or("legacy", true);
    about(path.string(), [&] { add_stages_of_model(model, legacy, spec); });
    // The text between two added tokens gets its own prefix, so they are found before it is put there.
    for (auto& [id, token] : numbered) token.normalized &= !model.add_dummy_prefix;
  }
  if (const std::vector<TokenId> unknown = pieces_of_type(model, PieceType::unknown); !unknown.empty())
    bpe.unknown_token = spec.vocabulary[unknown[0]];
  add_special_pieces(model, settings);
  return spec;
}

}  // namespace ck
