// What a run learns from its records, and what its result is then given.
#include <cmath>

#include <fmt/core.h>

#include "cktrain/training.hpp"

namespace ck::test {
namespace {

struct Lessons : Training {
  static constexpr std::string_view chat_ml =
      "{% for m in messages %}{{ '<|im_start|>' + m.role + '\\n' + m.content + '<|im_end|>\\n' }}{% endfor %}"
      "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}";

  /// One whose configs know no end but that of a text.
  void use_base_model(std::string_view chat_template) {
    model = write("base/config.json", R"({"model_type": "qwen2", "hidden_size": 32, "num_attention_heads": 2,
        "num_key_value_heads": 2, "intermediate_size": 64, "num_hidden_layers": 1, "vocab_size": 528,
        "max_position_embeddings": 256, "tie_word_embeddings": true, "eos_token_id": 0, "top_k": 7})");
    write("base/tokenizer.json", content_of(fixture("tokenizers/smollm2/tokenizer.json")));
    write("base/tokenizer_config.json",
          R"({"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<|endoftext|>"})");
    write("base/chat_template.jinja", chat_template);
    std::string lines;
    for (const char* word : {"red", "blue", "wet"}) {
      lines += fmt::format(R"({{"messages": [{{"role": "user", "content": "Is it {}?"}}, )"
                           R"({{"role": "assistant", "content": "Yes it is."}}]}})"
                           "\n",
                           word);
    }
    data = write("chats.jsonl", lines);
  }

  Json answer_after_training() const {
    train("out", {"--steps=150", "--lr=0.01", "--threads=1"});
    return call_for_json({"ckrun", path() / "out", "--prompt=Is it red?", "-n40", "--threads=1"});
  }

  Ids stop_ids(const fs::path& folder) const {
    return ids_of(Json::load(path() / folder / "generation_config.json").at("eos_token_id"));
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(cktrain_data, Lessons)

// tools/fixtures/make_record_fixtures.py made the cases.
BOOST_AUTO_TEST_CASE(records_have_the_losses_of_transformers) {
  for (const Json& item : Json::load(fixture("records/cases.json")).items()) {
    BOOST_TEST_INFO_SCOPE(item.at("name").string());
    model = fixture("records") / item.at("model").string();
    write("words/tokenizer.json",
          content_of(fixture("tokenizers") / item.at("tokenizer").string() / "tokenizer.json"));
    write("words/tokenizer_config.json", item.at("tokenizer_config").dump());
    data = write("record.jsonl", item.at("record").dump());
    const Json result = train("unused", {"--tokenizer", path() / "words", "--gradients=/dev/null"});
    BOOST_TEST(result.at("labelled_tokens").integer() == item.at("labels").integer());
    BOOST_TEST(std::abs(result.at("loss").number() - item.at("loss").number()) < 1e-4);
  }
}

BOOST_AUTO_TEST_CASE(a_base_model_stops_at_the_end_token_that_it_was_taught) {
  use_base_model(chat_ml);
  const Json answer = answer_after_training();
  BOOST_TEST((ids_of(answer.at("tokens")) == Ids{59, 71, 85, 373, 223, 75, 85, 16, 2}));
  BOOST_TEST(answer.at("finish_reason").string() == "stop");
  BOOST_TEST((stop_ids("out") == Ids{0, 2}));
  BOOST_TEST(Json::load(path() / "out/generation_config.json").at("top_k").integer() == 7);
}

BOOST_AUTO_TEST_CASE(a_template_without_an_end_token_teaches_the_tokenizers) {
  use_base_model(
      "{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}"
      "{% if add_generation_prompt %}assistant:{% endif %}");
  const Json answer = answer_after_training();
  BOOST_TEST(answer.at("text").string() == "Yes it is.;");
  BOOST_TEST(answer.at("finish_reason").string() == "stop");
}

BOOST_AUTO_TEST_CASE(every_result_has_the_tokenizer_the_templates_and_the_end_token) {
  use_base_model(chat_ml);
  const Words copied{"additional_chat_templates/rag.jinja", "vocab.json", "merges.txt", "tokenizer.model",
                     "added_tokens.json"};
  for (const std::string& name : copied) write("base/" + name, "{}");
  write("base/generation_config.json", R"({"eos_token_id": [5], "temperature": 0.5})");
  train("full", {"--steps=1"});
  data = write("ids.jsonl", R"({"input_ids": [1, 59, 2, 201]})");
  train("lora", {"--steps=1", "--lora=1", "--merge"});
  for (const fs::path folder : {"full", "lora", "lora/merged"}) {
    for (const std::string& name : copied) BOOST_TEST(bytes(folder / name) == "{}");
    BOOST_TEST((stop_ids(folder) == Ids{5, 2}));
    BOOST_TEST(contains(bytes(folder / "generation_config.json"), "temperature"));
  }
}

BOOST_AUTO_TEST_CASE(a_graph_file_over_gguf_passes_on_that_files_tokenizer_and_template) {
  use_base_model(chat_ml);
  const fs::path file = path() / "base.gguf";
  BOOST_REQUIRE(exits_with(0, "", {"ckgraph", "export", path() / "base", "--random-weights=1", "-o", file}));
  model = path() / "graph.json";
  BOOST_REQUIRE(exits_with(0, "", {"ckgraph", "build", file, "-o", model}));
  const auto chat_tokens = [](const fs::path& name) {
    return ids_of(call_for_json({"ckrun", name, "--prompt=Is it red?", "-n1"}).at("prompt_tokens"));
  };
  const Ids expected = chat_tokens(file);
  train("lora", {"--steps=1", "--lora=1", "--merge"});
  fs::remove(file);
  model = path() / "lora/merged/graph.json";
  BOOST_TEST((chat_tokens(model) == expected));
  train("full", {"--steps=1"});
  BOOST_TEST((chat_tokens(path() / "full/graph.json") == expected));
}

BOOST_AUTO_TEST_CASE(an_older_tokenizer_works_without_the_config_that_chose_its_class) {
  model = fixture("records/llama");
  write("words/config.json", R"({"model_type": "gpt2"})");
  write("words/vocab.json", R"({"a": 0, "b": 1, "ab": 2, "<|endoftext|>": 3})");
  write("words/merges.txt", "#version: 0.2\na b\n");
  data = write("texts.jsonl", R"({"text": "abba"})");
  train("full", {"--tokenizer", path() / "words"});
  train("lora", {"--tokenizer", path() / "words", "--lora=1"});
  for (const char* folder : {"full", "lora"}) {
    const Json result = call_for_json({"ckrun", path() / folder, "--prompt=abba", "-n1"});
    BOOST_TEST((ids_of(result.at("prompt_tokens")) == Ids{2, 1, 0}));
    BOOST_TEST((stop_ids(folder) == Ids{3}));
  }
}

BOOST_AUTO_TEST_CASE(a_config_beside_weights_that_cannot_be_read_is_not_trained_from_scratch) {
  model = write("old/config.json", content_of(fixture("models/llama/config.json")));
  for (const std::string name :
       {"pytorch_model.bin", "model.pt", "last.ckpt", "model-00001-of-00002.safetensors", "model.gguf",
        "pytorch_model.bin.index.json"}) {
    const fs::path weights = write("old/" + name, "weights");
    BOOST_TEST(exits_with(1, name, command("out", {})));
    fs::remove(weights);
  }
  write("old/training_args.bin", "");
  BOOST_TEST(exits_with(0, "from scratch", command("new", {"--steps=1"})));
  write("old/pytorch_model.bin", "weights");
  BOOST_TEST(exits_with(0, "from scratch", command("out", {"--steps=1", "--random-weights=1"})));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
