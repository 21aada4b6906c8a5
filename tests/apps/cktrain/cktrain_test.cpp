#include <cmath>

#include "cktrain/training.hpp"

namespace ck::test {

BOOST_FIXTURE_TEST_SUITE(cktrain, Training)

BOOST_AUTO_TEST_CASE(a_step_is_the_mean_over_its_labelled_tokens_however_it_is_cut_up) {
  const auto gradients = [&](const char* file, const Words& more) {
    return train("unused", Words{"--dtype=fp32", "--gradients", path() / file} + more).at("loss").number();
  };
  const double loss = gradients("whole", {"--batch=13"});
  // The last two have room for more than the file holds.
  for (const Words& cut :
       {Words{"--batch=1", "--accumulate=13"}, {"--batch=3", "--accumulate=7"}, {"--batch=99"}}) {
    BOOST_TEST(std::abs(gradients("cut", cut) - loss) < 1e-5);
    BOOST_TEST(distance("cut", "whole") < 1e-5);
  }
  BOOST_TEST(!fs::exists(path() / "unused"));
  const Json run = train("out", {"--dtype=fp32", "--validation", data, "--batch=2"});
  BOOST_TEST(std::abs(run.at("first_validation_loss").number() - loss) < 1e-5);
  BOOST_TEST(run.at("steps").integer() == 7);
}

BOOST_AUTO_TEST_CASE(a_new_model_learns_a_chat_that_ckrun_then_repeats) {
  model = write("new/config.json", R"({"model_type": "llama", "hidden_size": 32, "num_attention_heads": 2,
      "intermediate_size": 48, "num_hidden_layers": 1, "vocab_size": 482, "eos_token_id": 481})");
  write("words/tokenizer_config.json",
        R"({"chat_template": "{% for m in messages %}{{ m.role }}:\n{{ m.content }})"
        R"(<|eot_id|>{% endfor %}{% if add_generation_prompt %}assistant:\n{% endif %}"})");
  fs::copy(fixture("tokenizers/llama3/tokenizer.json"), path() / "words");
  data = write(
      "chat.jsonl",
      R"({"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Good day."}]})");
  const Json run = train("out", {"--tokenizer", path() / "words", "--steps=80", "--lr=0.01"});
  BOOST_TEST(std::abs(run.at("first_loss").number() - std::log(482)) < 0.2);
  const Json answer = call_for_json({"ckrun", path() / "out", "--prompt=Hi", "-n20"});
  BOOST_TEST(answer.at("text").string() == "Good day.");
  BOOST_TEST(answer.at("finish_reason").string() == "stop");
}

BOOST_AUTO_TEST_CASE(a_merged_lora_run_goes_on_at_the_loss_where_it_ended) {
  const Words common{"--dtype=fp32", "--validation", data};
  const Json run = train("out", common + Words{"--lora=2", "--merge", "--lr=0.01", "--epochs=5"});
  BOOST_TEST(run.at("validation_loss").number() < run.at("first_validation_loss").number() - 0.05);
  BOOST_TEST(fs::exists(path() / "out/adapter_model.safetensors"));
  model = path() / "out/merged";
  const double merged = train("next", common).at("first_validation_loss").number();
  BOOST_TEST(std::abs(merged - run.at("validation_loss").number()) < 1e-4);
}

BOOST_AUTO_TEST_CASE(the_explanation_in_json_lists_the_nodes_of_the_backward_graph) {
  const Json run = train("out", {"--steps=1", "--explain", "--backend=scalar"});
  BOOST_TEST(run.at("explain").at("backward").items().front().at("kernel").string().starts_with("scalar."));
}

BOOST_AUTO_TEST_CASE(what_cannot_be_trained_is_refused_and_leaves_no_folder) {
  const std::tuple<int, const char*, Words> cases[] = {
      {1, "more than the model's window of 131", {"--seq-len=132"}},
      {1, "data.jsonl: line 1: its", {"--seq-len=2"}},
      {1, "leaves none", {"--validation-share=0.99"}},
      {1, "text needs a tokenizer", {"--validation", write("a.txt", "some text")}},
      {1, "is not a folder with a tokenizer.json", {"--tokenizer", path()}},
      {1, "--min-lr must not be above --lr", {"--min-lr=1"}},
      {2, "needs --dtype fp32 or bf16", {"--dtype=q8_0"}},
      {2, "leaves nothing", {"--validation-share=1"}},
      {2, "--min-lr is above --lr", {"--min-lr=1", "--lr=0.5"}},
      {2, "--lora: expected a whole number from 1 to 4096", {"--lora=4097"}},
      {2, "--lora-alpha must be above 0", {"--lora=1", "--lora-alpha=0"}},
      {2, "--lora-targets: expected names", {"--lora=1", "--lora-targets=q_proj,,v_proj"}},
      {2, "--steps: expected a whole number", {"--steps=1.5"}},
      {2, "exclude each other", {"--steps=1", "--epochs=1"}},
      {2, "need --lora", {"--merge"}},
      {3, "no backend 'absent'", {"--backend=absent"}}};
  for (const auto& [code, cause, more] : cases) BOOST_TEST(exits_with(code, cause, command("out", more)));
  model = fixture("gguf/models/llama3/model.gguf");
  BOOST_TEST(exits_with(1, "a GGUF file cannot be trained", command("out", {})));
  BOOST_TEST(!fs::exists(path() / "out"));
}

BOOST_AUTO_TEST_CASE(without_the_mpi_module_several_ranks_are_refused) {
  const fs::path alone = path() / "bin/cktrain";
  fs::create_directory(alone.parent_path());
  fs::copy(program("cktrain"), alone);
  const ScopedEnv launched("OMPI_COMM_WORLD_SIZE", "2");
  BOOST_TEST(exits_with(1, "cannot run as 2 ranks", {alone, model, "--data", data, "--out", path() / "out"}));
}

BOOST_AUTO_TEST_CASE(a_graph_file_takes_its_settings_from_the_config_of_its_checkpoint) {
  model = path() / "graph.json";
  BOOST_REQUIRE(call({"ckgraph", "build", fixture("models/gpt2"), "-o", model}).code == 0);
  BOOST_TEST(exits_with(0, "Dropout is applied: attn_pdrop 0.1", command("out", {})));

  const fs::path bare = write("bare/config.json", bytes(fixture("models/llama/config.json")));
  BOOST_REQUIRE(call({"ckgraph", "build", bare, "-o", model}).code == 0);
  const Outcome outcome = call(command("new", {}));
  BOOST_TEST(contains(outcome.err, "the defaults are used"));
  BOOST_TEST(contains(outcome.out, "new/graph.json."));
}

BOOST_AUTO_TEST_CASE(the_opening_line_says_how_the_data_was_read) {
  BOOST_TEST(exits_with(0, "13 examples read as JSON Lines", command("records", {})));
  model = write("new/config.json", R"({"model_type": "gpt2", "n_embd": 8, "n_head": 1, "n_layer": 1,
      "vocab_size": 482})");
  data = write("book.txt", "some text");
  BOOST_TEST(
      exits_with(0, "read as plain text", command("text", {"--tokenizer", fixture("tokenizers/gpt2")})));
}

BOOST_AUTO_TEST_CASE(all_linear_is_the_default_of_the_lora_targets) {
  train("default", {"--lora=2"});
  train("named", {"--lora=2", "--lora-targets=all-linear"});
  BOOST_TEST(same_runs("named", "default", "adapter_model.safetensors"));
  BOOST_TEST(bytes("named/adapter_config.json") == bytes("default/adapter_config.json"));
}

BOOST_AUTO_TEST_CASE(a_warm_up_that_never_ends_gets_a_warning) {
  BOOST_TEST(
      exits_with(0, "warm-up of 2 steps takes the whole run", command("a", {"--steps=2", "--warmup=2"})));
  BOOST_TEST(!contains(call(command("b", {"--steps=2", "--warmup=1"})).err, "warm-up"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
