// The tokenizers, stop tokens and replies of each family, from a folder and from a GGUF file.
#include <algorithm>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "helpers/gguf_bytes.hpp"
#include "helpers/testing.hpp"
#include "language/language.hpp"
#include "language/reply_stream.hpp"
#include "support/json.hpp"
#include "text/frames.hpp"
#include "text/tokenizer_json.hpp"

namespace ck::test {
namespace {

using gguf::ValueType;
using gguf_bytes::bytes_of;
using gguf_bytes::text_of;
/// Each value is as a file has it, after its type.
using Keys = std::map<std::string, std::string>;
using Spellings = std::set<std::string>;

std::string text_value(std::string_view text) { return bytes_of(ValueType::string) + text_of(text); }
std::string id_value(TokenId id) { return bytes_of(ValueType::i32) + bytes_of(id); }
std::string flag_value(bool flag) { return bytes_of(ValueType::boolean) + bytes_of(flag); }

std::string list_value(const std::vector<std::string>& texts) {
  std::string bytes =
      bytes_of(ValueType::array) + bytes_of(ValueType::string) + bytes_of<uint64_t>(texts.size());
  for (const std::string& text : texts) bytes += text_of(text);
  return bytes;
}

std::string list_value(ValueType type, const auto& numbers) {
  std::string bytes = bytes_of(ValueType::array) + bytes_of(type) + bytes_of<uint64_t>(numbers.size());
  for (const auto number : numbers) bytes += bytes_of(number);
  return bytes;
}

fs::path whole_tokenizer(const std::string& name) { return fixture("tokenizers") / name / "tokenizer.json"; }

/// The vocabulary of one of the small tokenizers, as a converter writes it.
Keys keys_of(const std::string& name, std::string_view model, Keys keys) {
  const TokenizerSpec spec = read_tokenizer_json(whole_tokenizer(name));
  std::vector<std::string> tokens = spec.vocabulary;
  std::vector<int32_t> types(tokens.size(), 1);
  for (const AddedToken& token : spec.added_tokens) {
    tokens.resize(std::max<size_t>(tokens.size(), token.id + 1));
    types.resize(tokens.size());
    tokens[token.id] = token.content;
    types[token.id] = token.special ? 3 : 4;
  }
  const auto* unigram = std::get_if<UnigramSpec>(&spec.model);
  std::vector<float> scores(tokens.size());
  for (int32_t id = 0; id < std::ssize(scores); ++id) {
    scores[id] = static_cast<float>(unigram != nullptr ? unigram->scores[id] : -id);
    if (model == "bert" && types[id] == 1)
      tokens[id] = tokens[id].starts_with("##") ? tokens[id].substr(2) : "▁" + tokens[id];
  }
  if (unigram != nullptr) {
    keys.emplace("tokenizer.ggml.precompiled_charsmap",
                 list_value(ValueType::u8, std::get<stage::MapCharacters>(spec.normalizer[0]).map));
  }
  std::vector<std::string> merges;
  if (const auto* bpe = std::get_if<BpeSpec>(&spec.model)) {
    for (const auto& [left, right] : bpe->merges) merges.push_back(fmt::format("{} {}", left, right));
  }
  keys.insert({{"tokenizer.ggml.model", text_value(model)},
               {"tokenizer.ggml.tokens", list_value(tokens)},
               {"tokenizer.ggml.token_type", list_value(ValueType::i32, types)},
               {"tokenizer.ggml.scores", list_value(ValueType::f32, scores)},
               {"tokenizer.ggml.merges", list_value(merges)}});
  for (const TokenId bos : opening_of(spec.single))
    keys.emplace("tokenizer.ggml.bos_token_id", id_value(bos));
  return keys;
}

Language language_of(const Keys& keys) {
  std::string bytes =
      "GGUF" + bytes_of<uint32_t>(3) + bytes_of<uint64_t>(0) + bytes_of<uint64_t>(keys.size());
  for (const auto& [key, value] : keys) bytes += text_of(key) + value;
  const TempDir dir;
  return {dir.write("vocabulary.gguf", bytes), true};
}

Language folder_with(const std::string& tokenizer, const std::map<std::string, std::string>& files) {
  const TempDir dir;
  fs::copy(whole_tokenizer(tokenizer), dir.path());
  for (const auto& [name, content] : files) dir.write(name, content);
  return {dir.path(), true};
}

Keys::value_type pre(std::string_view name) { return {"tokenizer.ggml.pre", text_value(name)}; }
Keys::value_type architecture(std::string_view name) { return {"general.architecture", text_value(name)}; }

std::string as_json(const std::vector<TokenId>& ids) { return fmt::format("[{}]", fmt::join(ids, ",")); }

void check_against_source(const std::string& name, std::string_view model, const Keys& keys) {
  const Language language = language_of(keys_of(name, model, keys));
  BOOST_TEST_REQUIRE(language.tokenizer_problem() == "");
  int checked = 0;
  for (const Json& entry : Json::load(fixture("tokenizers") / name / "cases.json").items()) {
    if (const auto second = entry.find("second")) {
      const Encoding pair = language.tokenizer()->encode_input(entry.at("first").string(), second->string(),
                                                               entry.at("max_length").integer());
      BOOST_TEST(as_json(pair.ids) + as_json(pair.types) ==
                 entry.at("ids").dump() + entry.at("types").dump());
    }
    const std::optional<Json> text = entry.find("text");
    if (!text) continue;
    BOOST_TEST_INFO_SCOPE(name << ": " << text->dump());
    const std::vector<TokenId> ids = language.tokenizer()->encode(text->string());
    BOOST_TEST(as_json(ids) == entry.at("ids").dump());
    BOOST_TEST(language.tokenizer()->decode(ids) == entry.string_or("decoded", text->string()));
    ++checked;
  }
  BOOST_TEST(checked > 80);
}

bool are_spelt(std::vector<TokenId> ids, const Language& language, const Spellings& spellings) {
  std::set<TokenId> expected;
  for (const std::string& spelling : spellings) expected.insert(language.tokenizer()->find(spelling).value());
  return std::set(ids.begin(), ids.end()) == expected;
}

std::vector<std::string> strings_of(const Json& list) {
  std::vector<std::string> strings;
  for (const Json& item : list.items()) strings.emplace_back(item.string());
  return strings;
}

std::string shown(const Tokenizer& tokenizer, std::string_view generated, bool is_chat = true) {
  ReplyStream stream(tokenizer, {.is_chat = is_chat});
  Reply reply;
  for (const TokenId id : tokenizer.encode(generated)) stream.push(id, reply);
  stream.finish(reply);
  return reply.text;
}

constexpr const char* channels_template =
    "{% for m in messages %}{% if '<|channel|>' in m.content %}{{ raise_exception('markers') }}{% endif %}"
    "<|start|>{{ m.role }}{% if m.role == 'assistant' %}<|channel|>final{% endif %}<|message|>{{ m.content }}"
    "{% if loop.last and not add_generation_prompt %}<|return|>{% else %}<|end|>{% endif %}{% endfor %}"
    "<|start|>assistant";

}  // namespace

BOOST_AUTO_TEST_SUITE(families)

BOOST_AUTO_TEST_CASE(each_word_split_gives_the_ids_of_llama_cpp) {
  const Json file = Json::load(fixture("word_splits.json"));
  const std::vector<std::string> texts = strings_of(file.at("texts"));
  int names = 0;
  for (const Json& entry : file.at("cases").items()) {
    for (const std::string& name : strings_of(entry.at("names"))) {
      const Language language =
          language_of({pre(name),
                       {"tokenizer.ggml.model", text_value("gpt2")},
                       {"tokenizer.ggml.bos_token_id", id_value(0)},
                       {"tokenizer.ggml.tokens", list_value(strings_of(file.at("tokens")))},
                       {"tokenizer.ggml.merges", list_value(strings_of(file.at("merges")))}});
      for (size_t at = 0; at < texts.size(); ++at) {
        BOOST_TEST_INFO(name << ": " << texts[at]);
        BOOST_TEST(as_json(language.encode(texts[at])) == entry.at("ids").items()[at].dump());
      }
      ++names;
    }
  }
  BOOST_TEST(names == 24);
}

BOOST_AUTO_TEST_CASE(a_gguf_file_gives_the_ids_of_the_tokenizer_that_it_was_made_from) {
  const Keys::value_type eos{"tokenizer.ggml.eos_token_id", id_value(2)};
  check_against_source("bert", "bert", {{"tokenizer.ggml.normalizer.lowercase", flag_value(true)}});
  check_against_source("xlm_roberta", "t5", {eos, {"tokenizer.ggml.unknown_token_id", id_value(3)}});
  check_against_source("gemma", "gemma4", {});
  check_against_source("gpt_oss", "gpt2", {pre("gpt-4o")});
  check_against_source("phi3", "llama", {architecture("phi3")});
  check_against_source("phi3", "llama",
                       {architecture("llama"), {"general.name", text_value("My Phi-3 Mini")}});
  check_against_source("phi4", "gpt2", {architecture("phi3"), pre("dbrx")});
  check_against_source("smollm2", "gpt2", {architecture("llama"), pre("refact")});
  check_against_source("gpt2", "gpt2", {architecture("granitemoe"), pre("refact")});
  check_against_source("llama3", "gpt2",
                       {pre("smaug-bpe"), {"tokenizer.ggml.add_bos_token", flag_value(true)}});
  check_against_source("mistral", "llama",
                       {{"tokenizer.ggml.metaspace.prepend_scheme", text_value("first")}});
}

BOOST_AUTO_TEST_CASE(sentencepiece_may_have_no_space_prefix) {
  const Language language =
      language_of(keys_of("gemma", "llama", {{"tokenizer.ggml.add_space_prefix", flag_value(false)}}));
  const Tokenizer source = Tokenizer::load(whole_tokenizer("gemma"));
  for (const char* text : {"the cat", " the", "<start_of_turn>Hello<end_of_turn> world"}) {
    BOOST_TEST(language.encode(text) == source.encode(text));
    BOOST_TEST(language.tokenizer()->decode(source.encode(text)) == source.decode(source.encode(text)));
  }
}

BOOST_AUTO_TEST_CASE(gemma_4_gets_bos_even_if_the_file_says_no) {
  const Language language =
      language_of(keys_of("gemma", "gemma4", {{"tokenizer.ggml.add_bos_token", flag_value(false)}}));
  const Tokenizer& tokenizer = *language.tokenizer();
  BOOST_TEST(language.encode("a") == (std::vector{*tokenizer.find("<bos>"), *tokenizer.find("a")}));
}

BOOST_AUTO_TEST_CASE(gemma_4_is_known_by_its_pre_in_ollamas_files) {
  const Language ollamas = language_of(keys_of(
      "gemma", "llama",
      {{"tokenizer.ggml.pre", text_value("gemma4")}, {"tokenizer.ggml.add_bos_token", flag_value(false)}}));
  const std::string text = "The theory\n\n\nof all things";
  BOOST_TEST(ollamas.encode(text) == language_of(keys_of("gemma", "gemma4", {})).encode(text));
}

// In quadratic time, these lengths would take hours.
BOOST_AUTO_TEST_CASE(gemma_4_takes_runs_of_newlines_and_one_very_long_line) {
  const Language language = language_of(keys_of("gemma", "gemma4", {}));
  const Tokenizer& tokenizer = *language.tokenizer();
  for (const std::string run : {"\n\n", "\n\n\n", "\n\n\n\n\n"})
    BOOST_TEST(language.encode(run) == (std::vector{*tokenizer.find("<bos>"), *tokenizer.find(run)}));
  for (const char letter : {'a', '\n'}) {
    const std::string text(200'000, letter);
    const std::vector<TokenId> ids = language.encode(text);
    BOOST_TEST(ids.size() < text.size() / 3);
    BOOST_TEST((tokenizer.decode(ids) == text));
  }
}

BOOST_AUTO_TEST_CASE(a_gguf_file_stops_at_the_ends_of_its_familys_turns) {
  const auto stops_at = [](const Keys& keys, const Spellings& spellings) {
    const Language language = language_of(keys);
    return are_spelt(language.stop_ids(), language, spellings);
  };
  BOOST_TEST(
      stops_at(keys_of("gemma", "gemma4", {}), {"<eos>", "<end_of_turn>", "<turn|>", "<|tool_response>"}));
  BOOST_TEST(stops_at(keys_of("phi3", "llama", {}), {"</s>", "<|endoftext|>", "<|end|>"}));
  BOOST_TEST(stops_at(keys_of("phi4", "gpt2", {pre("dbrx")}), {"<|endoftext|>", "<|im_end|>"}));
  Keys gpt_oss = keys_of("gpt_oss", "gpt2", {pre("gpt-4o")});
  BOOST_TEST(stops_at(gpt_oss, {"<|endoftext|>", "<|return|>", "<|call|>"}));
  gpt_oss["tokenizer.ggml.eot_token_id"] =
      id_value(*Tokenizer::load(whole_tokenizer("gpt_oss")).find("<|end|>"));
  BOOST_TEST(stops_at(gpt_oss, {"<|endoftext|>", "<|return|>", "<|call|>"}));
}

BOOST_AUTO_TEST_CASE(a_gguf_file_may_suppress_tokens) {
  const Language language = language_of(
      keys_of("gemma", "gemma4",
              {{"tokenizer.ggml.suppress_tokens", list_value(ValueType::i32, std::vector{7, -1, 9, 9999})}}));
  BOOST_TEST(language.tokenizer_problem() == "");
  BOOST_TEST(language.config().rules.suppress_tokens == (std::vector{7, 9}));
}

BOOST_AUTO_TEST_CASE(a_wrappers_text_config_has_ids_too) {
  const Language language = folder_with(
      "gemma", {{"config.json",
                 R"({"eos_token_id": [5, 9], "text_config": {"bos_token_id": 2, "eos_token_id": 7}})"}});
  BOOST_TEST(language.stop_ids() == (std::vector{5, 7, 9}));
  BOOST_TEST(language.config().bos_id.value_or(0) == 2);
}

BOOST_AUTO_TEST_CASE(a_turn_ends_where_the_template_ends_it) {
  const auto ends_at = [](const std::string& tokenizer, const std::string& source,
                          const Spellings& spellings) {
    const Language language = folder_with(tokenizer, {{"chat_template.jinja", source}});
    return are_spelt(language.turn_end_ids(), language, spellings);
  };
  BOOST_TEST(ends_at("gemma", "{{ messages[0].content }}<end_of_turn>", {"<end_of_turn>"}));
  BOOST_TEST(ends_at("gemma", "{{ messages[0].content }}<turn|><|im_end|>", {"<turn|>"}));
  BOOST_TEST(ends_at("phi3", "{{ messages[0].content }}<|end|>", {"<|end|>"}));
  BOOST_TEST(ends_at("gpt_oss", channels_template, {"<|return|>"}));
}

BOOST_AUTO_TEST_CASE(a_processor_may_hold_the_template) {
  for (const char* file : {"chat_template.json", "processor_config.json"}) {
    const Language language =
        folder_with("gemma", {{file, R"({"chat_template": "<bos>{{ messages[0].content }}"})"}});
    BOOST_TEST(language.encode(std::vector<ChatMessage>{{"user", "the cat"}}) == language.encode("the cat"));
  }
}

BOOST_AUTO_TEST_CASE(a_reply_in_channels_reads_as_thought_and_answer_and_the_chat_goes_on) {
  const std::string generated =
      "<|channel|>analysis<|message|>A greeting.<|end|><|start|>assistant<|channel|>final<|message|>Hello 語";
  const Keys keys =
      keys_of("gpt_oss", "gpt2", {pre("gpt-4o"), {"tokenizer.chat_template", text_value(channels_template)}});
  for (const Language& language :
       {language_of(keys), folder_with("gpt_oss", {{"chat_template.jinja", channels_template}})}) {
    const Tokenizer& tokenizer = *language.tokenizer();
    const std::string reply = shown(tokenizer, generated);
    BOOST_TEST(reply == "<think>A greeting.</think>\n\nHello 語");
    BOOST_TEST(
        language.encode(std::vector<ChatMessage>{{"user", "Hi"}, {"assistant", reply}, {"user", "And?"}}) ==
        tokenizer.encode(
            "<|start|>user<|message|>Hi<|end|><|start|>assistant<|channel|>final<|message|>Hello 語"
            "<|end|><|start|>user<|message|>And?<|end|><|start|>assistant"));
    BOOST_TEST(shown(tokenizer, "No channel") == "No channel");
    BOOST_TEST(shown(tokenizer, "<|channel|>commentary to=functions.f <|constrain|>json<|message|>{}") ==
               "to=functions.f json\n{}");
    BOOST_TEST(shown(tokenizer, generated, false) == tokenizer.decode(tokenizer.encode(generated)));
  }
  BOOST_TEST(without_analysis("<think>Cut sho") == "");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
