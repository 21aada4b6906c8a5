#include "text/tokenizer_json.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "support/error.hpp"
#include "support/json.hpp"
#include "support/utf8.hpp"
#include "text/regex.hpp"
#include "text/tokenizer_settings.hpp"

namespace ck {
namespace {

constexpr size_t max_stages = 32;
constexpr size_t max_template_tokens = 1024;

[[noreturn]] void refuse(const Json& value) {
  value.reject(fmt::format("{:.80} is not supported", value.dump()));
}

std::string_view type_of(const Json& stage) { return stage.at("type").string(); }

TokenId read_id(const Json& value) { return static_cast<TokenId>(value.integer(0, max_token_id)); }

std::string read_character(const Json& value) {
  const std::string_view text = value.string();
  if (text.empty() || utf8::front(text).size != text.size()) value.reject("expected one character");
  return std::string(text);
}

/// The stages in order, with every Sequence opened. The JSON reader limits the depth.
std::vector<Json> flatten(const std::optional<Json>& stage, std::string_view list_key) {
  if (!stage) return {};
  if (type_of(*stage) != "Sequence") return {*stage};
  stage->allow_only({"type", list_key});
  std::vector<Json> stages;
  for (const Json& item : stage->at(list_key).items()) {
    for (Json& inner : flatten(item, list_key)) stages.push_back(std::move(inner));
    if (stages.size() > max_stages) stage->reject(fmt::format("more than {} stages", max_stages));
  }
  return stages;
}

/// A pattern is {"String": text} or {"Regex": text}.
std::string read_pattern(const Json& stage, std::string_view kind) {
  const Json pattern = stage.at("pattern");
  const auto text = pattern.find(kind);
  if (!text || text->string().empty()) refuse(pattern);
  return std::string(text->string());
}

stage::Replace read_replace(const Json& stage) {
  stage.allow_only({"type", "pattern", "content"});
  return {read_pattern(stage, "String"), std::string(stage.at("content").string())};
}

stage::Metaspace read_metaspace(const Json& stage) {
  using Prefix = stage::Metaspace::Prefix;
  stage.allow_only({"type", "replacement", "prepend_scheme", "split", "add_prefix_space", "str_rep"});
  const std::string_view scheme = stage.string_or("prepend_scheme", "always");
  if (scheme != "always" && scheme != "first" && scheme != "never") refuse(stage.at("prepend_scheme"));
  const bool never = scheme == "never" || !stage.boolean_or("add_prefix_space", true);
  const Prefix when_prefixed = scheme == "first" ? Prefix::first : Prefix::always;
  return {read_character(stage.at("replacement")), never ? Prefix::never : when_prefixed,
          stage.boolean_or("split", true)};
}

stage::ByteLevel read_byte_level(const Json& stage) {
  stage.allow_only({"type", "add_prefix_space", "trim_offsets", "use_regex"});
  return {stage.boolean_or("add_prefix_space", true), stage.boolean_or("use_regex", true)};
}

stage::Split read_split(const Json& stage) {
  using enum stage::Split::Behavior;
  stage.allow_only({"type", "pattern", "behavior", "invert"});
  const std::string pattern = stage.at("pattern").find("String")
                                  ? Regex::escape(read_pattern(stage, "String"))
                                  : read_pattern(stage, "Regex");
  for (const auto& [name, behavior] : {std::pair("Isolated", isolated),
                                       {"Removed", removed},
                                       {"MergedWithPrevious", merged_with_previous},
                                       {"MergedWithNext", merged_with_next},
                                       {"Contiguous", contiguous}}) {
    if (stage.at("behavior").string() == name) return {pattern, behavior, stage.boolean_or("invert", false)};
  }
  refuse(stage.at("behavior"));
}

NormalizerStage read_normalizer(const Json& stage) {
  const std::string_view type = type_of(stage);
  if (type == "Replace") return read_replace(stage);
  if (type == "NFC") {
    stage.allow_only({"type"});
    return stage::Nfc{};
  }
  if (type == "Prepend") {
    stage.allow_only({"type", "prepend"});
    return stage::Prepend{std::string(stage.at("prepend").string())};
  }
  refuse(stage.at("type"));
}

PreTokenizerStage read_pre_tokenizer(const Json& stage) {
  const std::string_view type = type_of(stage);
  if (type == "ByteLevel") return read_byte_level(stage);
  if (type == "Metaspace") return read_metaspace(stage);
  if (type == "Digits") {
    stage.allow_only({"type", "individual_digits"});
    return stage::Digits{stage.at("individual_digits").boolean()};
  }
  if (type == "Split") return read_split(stage);
  refuse(stage.at("type"));
}

std::pair<std::string, std::string> read_merge(const Json& merge) {
  if (merge.is_string()) {
    if (auto pair = split_merge(merge.string())) return std::move(*pair);
  } else if (const std::vector<Json> parts = merge.items(); parts.size() == 2) {
    return {std::string(parts[0].string()), std::string(parts[1].string())};
  }
  merge.reject("expected two tokens");
}

void check_model_options(const Json& model) {
  // Old files give no type. Of the models, BPE alone has merges.
  if (const auto type = model.find("type")) {
    if (type->string() != "BPE") refuse(*type);
  } else if (!model.find("merges")) {
    model.reject("only BPE is supported, and this model has no merges");
  }
  model.allow_only({"type", "vocab", "merges", "unk_token", "fuse_unk", "byte_fallback", "ignore_merges",
                    "dropout", "continuing_subword_prefix", "end_of_word_suffix"});
  if (model.number_or("dropout", 0) != 0) refuse(model.at("dropout"));
  for (const std::string_view affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model.string_or(affix, "").empty()) refuse(model.at(affix));
  }
}

BpeSpec read_bpe(const Json& model) {
  check_model_options(model);
  BpeSpec bpe{.vocabulary = read_vocabulary(model.at("vocab")),
              .fuse_unknown = model.boolean_or("fuse_unk", false),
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

AddedToken read_added_token(const Json& entry) {
  entry.allow_only({"id", "content", "special", "normalized", "lstrip", "rstrip", "single_word"});
  AddedToken token = read_declared_token(entry, false);
  token.id = read_id(entry.at("id"));
  return token;
}

// `tokenizers` does not go by the stated ids: a token has its id in the vocabulary, or else the next free
// one.
std::vector<AddedToken> read_added_tokens(const Json& list, const Json& vocab, TokenId next_id) {
  std::vector<AddedToken> tokens;
  std::map<std::string, size_t> positions;
  for (const Json& entry : list.items()) {
    AddedToken token = read_added_token(entry);
    if (token.content.empty()) continue;
    const auto [position, is_new] = positions.emplace(token.content, tokens.size());
    if (is_new) {
      const auto known = vocab.find(token.content);
      tokens.push_back({.id = known ? read_id(*known) : next_id++});
    }
    token.id = tokens[position->second].id;
    tokens[position->second] = std::move(token);
  }
  return tokens;
}

void read_template(const Json& stage, TokenizerSpec& spec) {
  stage.allow_only({"type", "single", "pair", "special_tokens"});
  const Json single = stage.at("single");
  std::vector<TokenId> before;
  int texts = 0;
  for (const Json& piece : single.items()) {
    if (const auto text = piece.find("Sequence")) {
      if (text->at("id").string() != "A") refuse(text->at("id"));
      ++texts;
      continue;
    }
    const std::string_view name = piece.at("SpecialToken").at("id").string();
    for (const Json& id : stage.at("special_tokens").at(name).at("ids").items()) {
      (texts == 0 ? before : spec.suffix).push_back(read_id(id));
    }
    if (before.size() + spec.suffix.size() > max_template_tokens)
      single.reject(fmt::format("more than {} tokens", max_template_tokens));
  }
  if (texts != 1) single.reject("expected the text exactly once");
  spec.prefix = std::move(before);
}

void read_post_processor(std::span<const Json> stages, TokenizerSpec& spec) {
  bool has_template = false;
  for (const Json& stage : stages) {
    if (type_of(stage) == "ByteLevel") continue;  // It changes offsets alone.
    if (type_of(stage) != "TemplateProcessing") refuse(stage.at("type"));
    if (std::exchange(has_template, true)) stage.reject("a second TemplateProcessing is not supported");
    read_template(stage, spec);
  }
}

// Takes the orders of stages whose result can be streamed: edits of tokens, bytes, joining, stripping.
DecoderSpec read_decoder(std::span<const Json> rest) {
  const auto take = [&](std::string_view type) -> const Json* {
    if (rest.empty() || type_of(rest[0]) != type) return nullptr;
    return std::exchange(rest, rest.subspan(1)).data();
  };
  DecoderSpec decoder;
  if (const Json* stage = take("Metaspace")) {
    const stage::Metaspace metaspace = read_metaspace(*stage);
    const bool prefixed = metaspace.prefix != stage::Metaspace::Prefix::never;
    if (prefixed) decoder.dropped_from_first_token = metaspace.marker;
    decoder.replacements.push_back({metaspace.marker, " "});
  }
  while (const Json* stage = take("Replace")) decoder.replacements.push_back(read_replace(*stage));
  if (const Json* byte_level = take("ByteLevel")) {
    read_byte_level(*byte_level);  // Its options do not affect decoding.
    decoder.bytes = DecoderSpec::Bytes::byte_level;
  } else if (const Json* fallback = take("ByteFallback")) {
    fallback->allow_only({"type"});
    decoder.bytes = DecoderSpec::Bytes::fallback;
  }
  const bool joined = take("Fuse") != nullptr || decoder.bytes == DecoderSpec::Bytes::byte_level;
  if (const Json* stage = joined ? take("Strip") : nullptr) {
    stage->allow_only({"type", "content", "start", "stop"});
    if (stage->integer_or("stop", 0) != 0) refuse(stage->at("stop"));
    decoder.strip = read_character(stage->at("content"));
    decoder.strip_count = stage->at("start").integer(0, INT32_MAX);
  }
  if (!rest.empty())
    rest[0].reject(fmt::format("\"{:.80}\" is not supported in this place", type_of(rest[0])));
  return decoder;
}

}  // namespace

std::vector<std::string> read_vocabulary(const Json& vocab) {
  const auto members = vocab.members();
  std::vector<std::string> vocabulary(members.size());
  for (const auto& [token, value] : members) {
    const size_t id = read_id(value);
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

// "truncation" and "padding" are not read: they are left over from a call, and transformers resets them.
TokenizerSpec read_tokenizer_json(const fs::path& path) {
  const Json root = Json::load(path);
  const Json model = root.at("model");
  TokenizerSpec spec{.bpe = read_bpe(model)};
  if (const auto added = root.find("added_tokens")) {
    const auto used =
        std::ranges::count_if(spec.bpe.vocabulary, [](const auto& token) { return !token.empty(); });
    spec.added_tokens = read_added_tokens(*added, model.at("vocab"), static_cast<TokenId>(used));
  }
  for (const Json& stage : flatten(root.find("normalizer"), "normalizers")) {
    spec.normalizer.push_back(read_normalizer(stage));
  }
  for (const Json& stage : flatten(root.find("pre_tokenizer"), "pretokenizers")) {
    spec.pre_tokenizer.push_back(read_pre_tokenizer(stage));
  }
  read_post_processor(flatten(root.find("post_processor"), "processors"), spec);
  const auto decoder = root.find("decoder");
  spec.decoder = decoder ? read_decoder(flatten(decoder, "decoders")) : DecoderSpec{.separator = " "};
  return spec;
}

}  // namespace ck
