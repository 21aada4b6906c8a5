#include "text/tokenizer_json_stages.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include <openssl/evp.h>

#include "support/error.hpp"
#include "support/utf8.hpp"
#include "text/encoder_stages.hpp"
#include "text/frames.hpp"
#include "text/regex.hpp"
#include "text/word_patterns.hpp"

namespace ck {
namespace {

constexpr size_t max_stages = 32;
constexpr size_t max_template_tokens = 1024;

std::string_view type_of(const Json& stage) { return stage.at("type").string(); }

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
  if (!text || text->string().empty()) refuse_as_unsupported(pattern);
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
  if (scheme != "always" && scheme != "first" && scheme != "never")
    refuse_as_unsupported(stage.at("prepend_scheme"));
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
  refuse_as_unsupported(stage.at("behavior"));
}

std::vector<NormalizerStage> read_character_map(const Json& stage) {
  stage.allow_only({"type", "precompiled_charsmap"});
  const std::string_view base64 = stage.string_or("precompiled_charsmap", "");
  if (base64.empty()) return {};
  std::string map(base64.size(), 0);
  const int size =
      EVP_DecodeBlock(reinterpret_cast<uint8_t*>(map.data()), reinterpret_cast<const uint8_t*>(base64.data()),
                      static_cast<int>(base64.size()));
  if (size < 0) stage.at("precompiled_charsmap").reject("expected Base64");
  // It counts a byte for each = too.
  map.resize(std::max(0, size - (base64.ends_with("=") ? 1 : 0) - (base64.ends_with("==") ? 1 : 0)));
  return {stage::MapCharacters{std::move(map)}};
}

std::vector<NormalizerStage> read_bert_normalizer(const Json& stage) {
  stage.allow_only({"type", "clean_text", "handle_chinese_chars", "strip_accents", "lowercase"});
  const bool lowercase = stage.boolean_or("lowercase", true);
  return BertNormalizer{stage.boolean_or("clean_text", true), stage.boolean_or("handle_chinese_chars", true),
                        stage.boolean_or("strip_accents", lowercase), lowercase}
      .stages();
}

std::vector<NormalizerStage> read_normalizer(const Json& stage) {
  const std::string_view type = type_of(stage);
  if (type == "BertNormalizer") return read_bert_normalizer(stage);
  if (type == "Precompiled") return read_character_map(stage);
  if (type == "Replace") {
    if (stage.at("pattern").find("String")) return {read_replace(stage)};
    stage.allow_only({"type", "pattern", "content"});
    return {stage::ReplaceMatches{read_pattern(stage, "Regex"), std::string(stage.at("content").string())}};
  }
  if (type == "Prepend") {
    stage.allow_only({"type", "prepend"});
    return {stage::Prepend{std::string(stage.at("prepend").string())}};
  }
  if (type == "Strip") {
    stage.allow_only({"type", "strip_left", "strip_right"});
    return {stage::Strip{stage.at("strip_left").boolean(), stage.at("strip_right").boolean()}};
  }
  const std::pair<std::string_view, NormalizerStage> without_options[] = {
      {"NFC", stage::UnicodeForm{true, false}}, {"NFD", stage::UnicodeForm{false, false}},
      {"NFKC", stage::UnicodeForm{true, true}}, {"NFKD", stage::UnicodeForm{false, true}},
      {"Lowercase", stage::Lowercase{}},        {"StripAccents", stage::StripMarks{}}};
  for (const auto& [name, known] : without_options) {
    if (type != name) continue;
    stage.allow_only({"type"});
    return {known};
  }
  refuse_as_unsupported(stage.at("type"));
}

std::vector<PreTokenizerStage> read_pre_tokenizer(const Json& stage) {
  const std::string_view type = type_of(stage);
  if (type == "ByteLevel") return {read_byte_level(stage)};
  if (type == "Metaspace") return {read_metaspace(stage)};
  if (type == "Split") return {read_split(stage)};
  if (type == "Digits") {
    stage.allow_only({"type", "individual_digits"});
    return {stage::Digits{stage.at("individual_digits").boolean()}};
  }
  if (type == "Punctuation") {
    stage.allow_only({"type", "behavior"});
    if (stage.string_or("behavior", "Isolated") != "Isolated") refuse_as_unsupported(stage.at("behavior"));
    return {stage::Punctuation{}};
  }
  if (type != "Whitespace" && type != "WhitespaceSplit" && type != "BertPreTokenizer")
    refuse_as_unsupported(stage.at("type"));
  stage.allow_only({"type"});
  std::vector<PreTokenizerStage> stages{stage::SplitAtSpaces{}};
  if (type == "BertPreTokenizer") stages.emplace_back(stage::Punctuation{});
  if (type == "Whitespace") stages.emplace_back(stage::Split{fmt::format("[{}]+", word_characters)});
  return stages;
}

Frame read_frame(const Json& pieces, const Json& stage) {
  using Kind = FramePart::Kind;
  Frame frame;
  for (const Json& piece : pieces.items()) {
    const std::optional<Json> text = piece.find("Sequence");
    const Json part = text ? *text : piece.at("SpecialToken");
    const std::string_view name = part.at("id").string();
    const std::optional<Json> stated_type = part.find("type_id");
    const int32_t type = stated_type ? read_token_id(*stated_type) : 0;
    if (text) {
      if (name != "A" && name != "B") refuse_as_unsupported(part.at("id"));
      frame.push_back({name == "A" ? Kind::first_text : Kind::second_text, 0, type});
    } else {
      for (const Json& id : stage.at("special_tokens").at(name).at("ids").items())
        frame.push_back({Kind::token, read_token_id(id), type});
    }
    if (frame.size() > max_template_tokens)
      pieces.reject(fmt::format("more than {} tokens", max_template_tokens));
  }
  return frame;
}

bool holds_texts(const Frame& frame, int second_texts) {
  return std::ranges::count(frame, FramePart::Kind::first_text, &FramePart::kind) == 1 &&
         std::ranges::count(frame, FramePart::Kind::second_text, &FramePart::kind) == second_texts;
}

// Few models take pairs, so an odd form, such as one whose tokens are gone, matters only once one is given.
Frame read_pair_frame(const Json& stage) try {
  Frame frame = read_frame(stage.at("pair"), stage);
  return holds_texts(frame, 1) ? frame : Frame();
} catch (const Error&) {
  return {};
}

void read_template(const Json& stage, TokenizerSpec& spec) {
  stage.allow_only({"type", "single", "pair", "special_tokens"});
  spec.single = read_frame(stage.at("single"), stage);
  if (!holds_texts(spec.single, 0)) stage.at("single").reject("expected the text exactly once");
  spec.pair = read_pair_frame(stage);
}

TokenId read_spelt_id(const Json& pair) {
  const std::vector<Json> items = pair.items();
  if (items.size() != 2) pair.reject("expected a token and its id");
  return read_token_id(items[1]);
}

void read_post_processor(std::span<const Json> stages, TokenizerSpec& spec) {
  bool has_frame = false;
  for (const Json& stage : stages) {
    const std::string_view type = type_of(stage);
    if (type == "ByteLevel") continue;  // It changes offsets alone.
    if (type == "TemplateProcessing") {
      read_template(stage, spec);
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      stage.allow_only({"type", "cls", "sep", "trim_offsets", "add_prefix_space"});
      const auto frame = type == "BertProcessing" ? frame_as_bert : frame_as_roberta;
      frame(read_spelt_id(stage.at("cls")), read_spelt_id(stage.at("sep")), spec);
    } else {
      refuse_as_unsupported(stage.at("type"));
    }
    if (std::exchange(has_frame, true)) stage.reject(fmt::format("a second {} is not supported", type));
  }
}

// Takes the orders of stages whose result can be streamed: edits of tokens, bytes, joining, stripping.
DecoderSpec read_decoder(std::span<const Json> rest) {
  const auto take = [&](std::string_view type) -> const Json* {
    if (rest.empty() || type_of(rest[0]) != type) return nullptr;
    return std::exchange(rest, rest.subspan(1)).data();
  };
  if (rest.size() == 1 && type_of(rest[0]) == "WordPiece") {
    rest[0].allow_only({"type", "prefix", "cleanup"});
    if (rest[0].at("prefix").string().empty()) refuse_as_unsupported(rest[0].at("prefix"));
    return word_piece_decoder(std::string(rest[0].at("prefix").string()), rest[0].at("cleanup").boolean());
  }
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
    if (stage->integer_or("stop", 0) != 0) refuse_as_unsupported(stage->at("stop"));
    decoder.strip = read_character(stage->at("content"));
    decoder.strip_count = stage->at("start").integer(0, INT32_MAX);
  }
  if (!rest.empty())
    rest[0].reject(fmt::format("\"{:.80}\" is not supported in this place", type_of(rest[0])));
  return decoder;
}

}  // namespace

TokenId read_token_id(const Json& value) { return static_cast<TokenId>(value.integer(0, max_token_id)); }

void refuse_as_unsupported(const Json& value) {
  value.reject(fmt::format("{:.80} is not supported", value.dump()));
}

void read_stages(const Json& root, TokenizerSpec& spec) {
  for (const Json& stage : flatten(root.find("normalizer"), "normalizers"))
    std::ranges::move(read_normalizer(stage), std::back_inserter(spec.normalizer));
  for (const Json& stage : flatten(root.find("pre_tokenizer"), "pretokenizers"))
    std::ranges::move(read_pre_tokenizer(stage), std::back_inserter(spec.pre_tokenizer));
  read_post_processor(flatten(root.find("post_processor"), "processors"), spec);
  const auto decoder = root.find("decoder");
  spec.decoder = decoder ? read_decoder(flatten(decoder, "decoders")) : DecoderSpec{.separator = " "};
}

}  // namespace ck
