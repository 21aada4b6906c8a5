#include "text/tokenizer_json.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "support/error.hpp"
#include "support/json.hpp"
#include "text/tokenizer_json_stages.hpp"
#include "text/tokenizer_settings.hpp"

namespace ck {
namespace {

std::pair<std::string, std::string> read_merge(const Json& merge) {
  if (merge.is_string()) {
    if (auto pair = split_merge(merge.string())) return std::move(*pair);
  } else if (const std::vector<Json> parts = merge.items(); parts.size() == 2) {
    return {std::string(parts[0].string()), std::string(parts[1].string())};
  }
  merge.reject("expected two tokens");
}

void check_bpe_options(const Json& model) {
  model.allow_only({"type", "vocab", "merges", "unk_token", "fuse_unk", "byte_fallback", "ignore_merges",
                    "dropout", "continuing_subword_prefix", "end_of_word_suffix"});
  if (model.number_or("dropout", 0) != 0) refuse_as_unsupported(model.at("dropout"));
  for (const std::string_view affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model.string_or(affix, "").empty()) refuse_as_unsupported(model.at(affix));
  }
}

BpeSpec read_bpe(const Json& model) {
  check_bpe_options(model);
  BpeSpec bpe{.fuse_unknown = model.boolean_or("fuse_unk", false),
              .byte_fallback = model.boolean_or("byte_fallback", false),
              .ignore_merges = model.boolean_or("ignore_merges", false)};
  if (const auto unknown = model.find("unk_token")) bpe.unknown_token = unknown->string();
  const std::vector<Json> merges = model.at("merges").items();
  bpe.merges.reserve(merges.size());
  for (const Json& merge : merges) {
    if (merge.is_string() && merge.string().starts_with("#version")) continue;
    bpe.merges.push_back(read_merge(merge));
  }
  return bpe;
}

WordPieceSpec read_word_piece(const Json& model) {
  constexpr int64_t longest_word = 1'000'000;
  model.allow_only({"type", "vocab", "unk_token", "continuing_subword_prefix", "max_input_chars_per_word"});
  return {std::string(model.at("unk_token").string()),
          std::string(model.at("continuing_subword_prefix").string()),
          model.at("max_input_chars_per_word").integer(0, longest_word)};
}

void read_unigram(const Json& model, TokenizerSpec& spec) {
  model.allow_only({"type", "vocab", "unk_id", "byte_fallback"});
  UnigramSpec unigram{.byte_fallback = model.boolean_or("byte_fallback", false)};
  if (const auto unknown = model.find("unk_id")) unigram.unknown_id = read_token_id(*unknown);
  for (const Json& entry : model.at("vocab").items()) {
    const std::vector<Json> parts = entry.items();
    if (parts.size() != 2) entry.reject("expected a token and its score");
    if (std::ssize(spec.vocabulary) > max_token_id)
      entry.reject(fmt::format("the ids are over the limit of {}", max_token_id));
    spec.vocabulary.emplace_back(parts[0].string());
    unigram.scores.push_back(parts[1].number());
  }
  spec.model = std::move(unigram);
}

// Old files give no type.
std::string_view type_of_model(const Json& model) {
  if (const auto type = model.find("type")) return type->string();
  if (model.find("merges")) return "BPE";
  if (model.find("max_input_chars_per_word")) return "WordPiece";
  if (model.at("vocab").is_array()) return "Unigram";
  model.reject("only BPE, WordPiece and Unigram are supported");
}

void read_word_model(const Json& model, TokenizerSpec& spec) {
  const std::string_view type = type_of_model(model);
  if (type == "Unigram") return read_unigram(model, spec);
  if (type == "BPE") {
    spec.model = read_bpe(model);
  } else if (type == "WordPiece") {
    spec.model = read_word_piece(model);
  } else {
    refuse_as_unsupported(model.at("type"));
  }
  spec.vocabulary = read_vocabulary(model.at("vocab"));
}

AddedToken read_added_token(const Json& entry) {
  entry.allow_only({"id", "content", "special", "normalized", "lstrip", "rstrip", "single_word"});
  AddedToken token = read_declared_token(entry, false);
  token.id = read_token_id(entry.at("id"));
  return token;
}

// `tokenizers` does not go by the stated ids: a token has its id in the vocabulary, or else the next free
// one.
std::vector<AddedToken> read_added_tokens(const Json& list, const std::vector<std::string>& vocabulary) {
  std::vector<AddedToken> tokens;
  std::unordered_map<std::string, size_t> positions;
  for (const Json& entry : list.items()) {
    AddedToken token = read_added_token(entry);
    if (token.content.empty()) continue;
    const auto [position, is_new] = positions.emplace(token.content, tokens.size());
    if (is_new) tokens.emplace_back();
    tokens[position->second] = std::move(token);
  }
  std::vector<std::optional<TokenId>> known(tokens.size());
  TokenId next_id = 0;
  for (TokenId id = 0; id < std::ssize(vocabulary); ++id) {
    if (!vocabulary[id].empty()) ++next_id;
    if (const auto position = positions.find(vocabulary[id]); position != positions.end())
      known[position->second] = id;
  }
  for (size_t at = 0; at < tokens.size(); ++at) tokens[at].id = known[at] ? *known[at] : next_id++;
  return tokens;
}

}  // namespace

std::vector<std::string> read_vocabulary(const Json& vocab) {
  const auto members = vocab.members();
  std::vector<std::string> vocabulary(members.size());
  for (const auto& [token, value] : members) {
    const size_t id = read_token_id(value);
    if (id >= vocabulary.size()) vocabulary.resize(id + 1);
    if (!vocabulary[id].empty())
      value.reject(fmt::format("\"{:.80}\" has the id {} too", vocabulary[id], id));
    vocabulary[id] = token;
  }
  return vocabulary;
}

std::optional<std::pair<std::string, std::string>> split_merge(std::string_view text) {
  const size_t space = text.find(' ');
  if (space == std::string_view::npos || space != text.rfind(' ')) return std::nullopt;
  return std::pair(std::string(text.substr(0, space)), std::string(text.substr(space + 1)));
}

// The lengths of "truncation" and "padding" are left over from a call, and transformers resets them.
TokenizerSpec read_tokenizer_json(const fs::path& path) {
  const Json root = Json::load(path);
  TokenizerSpec spec;
  read_word_model(root.at("model"), spec);
  if (const auto added = root.find("added_tokens"))
    spec.added_tokens = read_added_tokens(*added, spec.vocabulary);
  read_stages(root, spec);
  const std::optional<Json> truncation = root.find("truncation");
  spec.cuts_from_left =
      truncation && truncation->is_object() && truncation->string_or("direction", "") == "Left";
  return spec;
}

}  // namespace ck
