// The input is a JSON Schema. Answers to it are drawn through the masks, in each style.
#include <algorithm>
#include <cmath>

#include "fuzzer.hpp"
#include "grammar/matcher.hpp"
#include "support/split_mix.hpp"
#include "text/byte_alphabet.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck::fuzz {
namespace {

constexpr TokenId stop_token = 256, quote_token = 257;

Tokenizer byte_tokenizer() {
  TokenizerSpec spec;
  for (int byte = 0; byte < 256; ++byte)
    spec.vocabulary.push_back(byte_alphabet::spell(std::string(1, static_cast<char>(byte))));
  for (const char* piece : {"<stop>", "<q>", "{\"", "\":", "\",\"", "\"}", "\"]", "ab", "é", "a\xC3",
                            "\\ud83d", "10", "a<", "/>"})
    spec.vocabulary.push_back(byte_alphabet::spell(piece));
  spec.added_tokens = {{stop_token, "<stop>", true}, {quote_token, "<q>", true}};
  spec.decoder.bytes = DecoderSpec::Bytes::byte_level;
  return Tokenizer(std::move(spec));
}

/// Nothing if it runs long.
std::optional<std::string> draw_answer(grammar::Builder& builder, grammar::Rule root, uint64_t seed) {
  static const Tokenizer tokenizer = byte_tokenizer();
  static const grammar::Vocabulary vocabulary(tokenizer);
  grammar::Matcher matcher(std::move(builder).finish(root), vocabulary, {{stop_token}});
  std::vector<TokenId> answer;
  while (answer.size() < 64) {
    std::vector<float> logits(tokenizer.size());
    for (size_t id = 0; id < logits.size(); ++id)
      logits[id] = static_cast<float>(split_mix(seed + answer.size(), id) % 1000);
    for (const TokenId closer : std::initializer_list<TokenId>{'"', ']', '}', '<', quote_token})
      logits[closer] *= 1.5F;
    bool masked = false;
    attempt([&] { matcher.mask(logits), masked = true; });
    const auto best = static_cast<TokenId>(std::ranges::max_element(logits) - logits.begin());
    require(masked && std::isfinite(logits[best]), "there is no dead end");
    require(matcher.accept(best), "an allowed token is accepted");
    if (best == stop_token) return tokenizer.decode(answer);
    answer.push_back(best);
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> sources() { return {"core/grammar"}; }

std::vector<std::string> seeds() {
  return {
      R"({"type": "object", "required": ["a"], "additionalProperties": {"type": ["integer", "null"], "multipleOf": 3},
          "properties": {"a": {"type": "string", "minLength": 1, "maxLength": 4}, "b": {"enum": [1.5, "é", [null], {"c": true}]}},
          "minProperties": 2, "maxProperties": 3})",
      R"({"properties": {"a": {"type": "string", "pattern": "^(?!.*\\.\\.)(?:[^a-c\\d]|\\u00e9{2,3})+\\w?$", "maxLength": 6},
          "b": {"format": "date", "type": "string", "nullable": true}}, "required": ["a", "b"], "type": "object"})",
      R"({"$ref": "#/$defs/t", "$defs": {"t": {"anyOf": [{"type": "number", "exclusiveMinimum": -0.5, "maximum": 1e-9},
          {"type": "object", "properties": {"l": {"prefixItems": [{"$ref": "#/$defs/t"}], "items": false, "minItems": 1}}}]}}})",
      R"({"type": "object", "oneOf": [{"properties": {"k": {"const": 1}}}, {"properties": {"k": {"const": "x"},
          "s": {"type": "array", "items": {"type": "string"}, "uniqueItems": true, "maxItems": 3}}}], "not": {"required": ["z"]}})",
      R"({"allOf": [{"patternProperties": {"^x": {"type": "boolean"}}}, {"propertyNames": {"pattern": "^[xy]+$"}}], "type": "object"})"};
}

void run(std::string_view input) {
  const Json schema = Json::parse(input, "schema");
  const uint64_t seed = seed_for(input, 0);
  grammar::Builder plain;
  if (const auto answer = draw_answer(plain, plain.json(schema), seed)) {
    bool parsed = false;
    attempt([&] { Json::parse(*answer, "answer"), parsed = true; });
    require(parsed, "an answer is JSON");
  }
  grammar::Builder other;
  const auto open = [&](std::string_view name) { return other.text(std::string(name) + "="); };
  const grammar::Rule root =
      seed % 2 == 0
          ? other.json(schema, {.quote = quote_token, .banned = {"<q>"}})
          : other.tagged_properties(
                schema, {.before = open, .after = other.text("</>"), .values = {.banned = {"</>"}}});
  draw_answer(other, root, seed);
}

}  // namespace ck::fuzz
