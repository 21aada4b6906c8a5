#include "helpers/testing.hpp"
#include "language/gguf_language.hpp"
#include "language/gguf_language_writer.hpp"
#include "support/json.hpp"
#include "support/notices.hpp"
#include "text/tokenizer_folder.hpp"

namespace ck::test {
namespace {

struct WrittenLanguage {
  WrittenLanguage() {
    set_notice_handlers({.on_notice = [this](const std::string& line, Remedy) { warnings += line + "\n"; }});
  }
  WrittenLanguage(const WrittenLanguage&) = delete;
  WrittenLanguage& operator=(const WrittenLanguage&) = delete;
  ~WrittenLanguage() { set_notice_handlers({}); }

  /// A size of 0 is the tokenizer's own.
  gguf::File write(const fs::path& place, std::string_view architecture = "llama", int64_t size = 0) {
    warnings.clear();
    gguf::File file{"written.gguf"};
    file.metadata.set_string("general.architecture", architecture);
    gguf::write_language(file.metadata, place, place, size != 0 ? size : load_tokenizer(place).size());
    return file;
  }

  const fs::path& folder_with(const std::string& tokenizer) const {
    folder.write("tokenizer.json", content_of(fixture("tokenizers") / tokenizer / "tokenizer.json"));
    return folder.path();
  }

  TempDir folder;
  std::string warnings;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(gguf_language_writer, WrittenLanguage)

BOOST_AUTO_TEST_CASE(the_file_gives_the_ids_of_transformers_but_next_to_a_token_that_is_warned_of) {
  struct Case {
    std::string name, architecture, model, split;
    /// A token with an option that GGUF lacks.
    std::string lost;
  };
  for (const Case& each : std::initializer_list<Case>{{"gpt2", "gpt2", "gpt2", "gpt-2"},
                                                      {"smollm2", "llama", "gpt2", "smollm"},
                                                      {"llama3", "llama", "gpt2", "llama-bpe"},
                                                      {"llama3", "lfm2moe", "gpt2", "lfm2"},
                                                      {"qwen", "qwen2", "gpt2", "qwen2", "e\u0301e"},
                                                      {"gpt_oss", "gpt-oss", "gpt2", "gpt-4o"},
                                                      {"phi4", "phi3", "gpt2", "dbrx"},
                                                      {"roberta", "bert", "gpt2", "gpt-2", "<mask>"},
                                                      {"llama2", "llama", "llama", "default", "<pad>"},
                                                      {"mistral", "llama", "llama", "default"},
                                                      {"phi3", "phi3", "llama", "default"},
                                                      {"gemma", "gemma3", "llama", "default"},
                                                      {"gemma", "gemma4", "gemma4", "default"},
                                                      {"bert", "bert", "bert", "default"},
                                                      {"xlm_roberta", "bert", "t5", "default", "<mask>"}}) {
    const gguf::File file = write(fixture("tokenizers") / each.name, each.architecture);
    BOOST_TEST(file.metadata.at("tokenizer.ggml.model").string() == each.model);
    BOOST_TEST(file.metadata.at("tokenizer.ggml.pre").string() == each.split);
    BOOST_TEST((warnings.empty() || !each.lost.empty()), each.name << ": " << warnings);
    const Tokenizer tokenizer = gguf::read_tokenizer(file);
    int checked = 0;
    for (const Json& entry : Json::load(fixture("tokenizers") / each.name / "cases.json").items()) {
      const std::string_view text = entry.string_or("text", "");
      if (!entry.find("text") || (!each.lost.empty() && text.find(each.lost) != std::string_view::npos))
        continue;
      std::vector<TokenId> ids;
      for (const Json& id : entry.at("ids").items()) ids.push_back(static_cast<TokenId>(id.integer()));
      BOOST_TEST((tokenizer.encode(text) == ids), each.name << ": " << text);
      ++checked;
    }
    BOOST_TEST(checked > 20, each.name);
  }
  write(fixture("tokenizers/roberta"));
  BOOST_TEST(contains(warnings, "for text next to <mask>"));
}

BOOST_AUTO_TEST_CASE(the_keys_are_those_of_the_converter) {
  for (const char* name :
       {"bert", "nomic_bert", "modernbert", "qwen3_embedder", "xlm_roberta", "embedding_gemma"}) {
    const fs::path place = fixture("encoders") / name;
    const gguf::Metadata theirs = gguf::File::read(place / "model.gguf").metadata;
    const std::vector<std::string_view> tokens = theirs.at("tokenizer.ggml.tokens").strings();
    const gguf::Metadata ours =
        write(place, theirs.at("general.architecture").string(), std::ssize(tokens)).metadata;
    for (const std::string key :
         {"model", "pre", "merges", "bos_token_id", "eos_token_id", "unknown_token_id", "padding_token_id",
          "mask_token_id", "seperator_token_id", "add_bos_token", "add_eos_token", "add_sep_token",
          "add_space_prefix", "precompiled_charsmap"}) {
      const gguf::Entry* wanted = theirs.find("tokenizer.ggml." + key);
      const gguf::Entry* found = ours.find("tokenizer.ggml." + key);
      if (wanted == nullptr || (key == "pre" && theirs.at("tokenizer.ggml.model").string() != "gpt2"))
        continue;
      BOOST_TEST((found != nullptr && found->type == wanted->type && found->bytes == wanted->bytes),
                 name << ": " << key);
    }
    const std::vector<std::string_view> our_tokens = ours.at("tokenizer.ggml.tokens").strings();
    const std::vector<double> types = theirs.at("tokenizer.ggml.token_type").numbers();
    const std::vector<double> our_types = ours.at("tokenizer.ggml.token_type").numbers();
    for (size_t id = 0; id < tokens.size(); ++id) {
      // From a SentencePiece model, the converter does not learn that this one is special.
      if (our_tokens.at(id) == "<mask>") continue;
      BOOST_TEST((our_tokens[id] == tokens[id] && our_types.at(id) == types.at(id)), name << ": " << id);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_tokenizer_that_gguf_cannot_express_is_refused_by_name) {
  for (const auto& [name, cause] : {std::pair("added_tokens", "its ByteLevel has add_prefix_space"),
                                    {"composed_word_pieces", "its normalizer has a Unicode form"},
                                    {"converted_unigram", "its normalizer has "},
                                    {"metaspace_always", "its Metaspace has split"},
                                    {"metaspace_never", "neither ByteLevel nor byte_fallback"},
                                    {"unigram_with_bytes", "its Unigram has byte_fallback"}})
    BOOST_TEST(fails_with(cause, [this, place = fixture("tokenizers") / name] { write(place); }));
  std::string json = content_of(fixture("tokenizers/llama3/tokenizer.json"));
  folder.write("tokenizer.json", json.replace(json.find("{1,3}"), 5, "{1,4}"));
  BOOST_TEST(fails_with("no name in tokenizer.ggml.pre", [&] { write(folder.path()); }));
  BOOST_TEST(fails_with("and the model only 100", [&] { write(fixture("tokenizers/gpt2"), "gpt2", 100); }));
}

BOOST_AUTO_TEST_CASE(templates_stop_tokens_and_sampling_are_read_back) {
  folder.write("tokenizer_config.json", R"({"eos_token": "<|im_end|>", "chat_template": [
      {"name": "default", "template": "{{ messages[0].content + eos_token }}"}, {"name": "tool_use", "template": "tools"}]})");
  folder.write("generation_config.json",
               R"({"eos_token_id": [0, 2, 40, 41, 42], "do_sample": true, "temperature": 0.7,
      "top_p": 0.8, "repetition_penalty": 1.05, "suppress_tokens": [9]})");
  const gguf::File file = write(folder_with("smollm2"), "llama", 512);
  BOOST_TEST(contains(warnings, "no room to say that token 42"));
  BOOST_TEST(file.metadata.at("tokenizer.ggml.tokens").strings().at(511) == "[PAD511]");
  const GenerationConfig config = gguf::read_generation_config(file);
  BOOST_TEST(config.stop_ids == (std::vector{0, 2, 40, 41}));
  BOOST_TEST((config.do_sample && config.temperature == 0.7 && config.top_p == 0.8 && config.top_k == 50));
  BOOST_TEST((config.repetition_penalty == 1.05 && config.rules.suppress_tokens == std::vector{9}));
  const ChatTemplate chat = gguf::read_chat_template(file).value();
  BOOST_TEST(chat.render(std::vector<ChatMessage>{{"user", "Hi"}}, true).text == "Hi<|im_end|>");
  BOOST_TEST(chat.source_for_tools() == "tools");

  folder.write("generation_config.json", R"({"temperature": 0.7})");
  BOOST_TEST(!gguf::read_generation_config(write(folder.path())).do_sample);
}

BOOST_AUTO_TEST_CASE(a_template_keeps_the_spellings_that_it_had_in_the_folder) {
  const auto written_template = [&](std::string_view source) {
    folder.write("chat_template.jinja", source);
    return gguf::read_chat_template(write(folder_with("smollm2"))).value();
  };
  folder.write("tokenizer_config.json", R"({"eos_token": "<|im_end|>", "sep_token": "<|im_start|>"})");
  folder.write("generation_config.json", R"({"bos_token_id": 0})");
  const ChatTemplate chat =
      written_template("{{ bos_token }}{{ messages[0].content + sep_token + eos_token }}");
  BOOST_TEST(chat.render(std::vector<ChatMessage>{{"user", "Hi"}}, true).text == "Hi<|im_start|><|im_end|>");
  BOOST_TEST(written_template("{{ eos_token }}").source() == "{{ eos_token }}");
}

BOOST_AUTO_TEST_CASE(the_keys_of_a_gguf_file_are_copied_and_an_adapter_may_bring_its_own_settings) {
  const fs::path source = fixture("gguf/tokenizers/llama2.gguf");
  const gguf::Metadata theirs = gguf::File::read(source).metadata;
  const gguf::Metadata ours = write(source, "llama", 1).metadata;
  BOOST_TEST(ours.entries.size() == theirs.entries.size());
  for (const auto& [key, entry] : theirs.entries) BOOST_TEST((ours.at(key).bytes == entry.bytes), key);

  folder.write("generation_config.json", R"({"eos_token_id": 77})");
  gguf::File tuned;
  gguf::write_language(tuned.metadata, source, folder.path(), 1);
  BOOST_TEST(gguf::read_generation_config(tuned).stop_ids == (std::vector{2, 77}));
  BOOST_TEST(!gguf::read_generation_config(tuned).do_sample);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
