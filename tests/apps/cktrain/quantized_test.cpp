// LoRA over quantised weights and GGUF files, as a user runs it.
#include <cmath>

#include <fmt/format.h>

#include "cktrain/training.hpp"
#include "formats/safetensors.hpp"
#include "helpers/tensors.hpp"

namespace ck::test {
namespace {

struct OverQuantized : Training {
  OverQuantized() {
    model = fixture("gguf/models/llama_k/model.gguf");
    data = write("ids.jsonl",
                 "{\"input_ids\": [3, 14, 15, 9, 26, 5, 35, 8]}\n{\"input_ids\": [27, 18, 28, 1, 45]}\n");
  }

  /// A folder with new fp32 weights whose rows are whole blocks. Its table is not tied.
  fs::path new_model(int vocabulary) {
    fs::create_directory(path() / "config");
    model = write(
        "config/config.json",
        fmt::format(R"({{"model_type": "llama", "hidden_size": 256, "intermediate_size": 96, "head_dim": 16,
                    "num_attention_heads": 2, "num_hidden_layers": 1, "vocab_size": {}, "initializer_range": 0.06}})",
                    vocabulary));
    train("new", {"--steps=1", "--lora=1", "--lr=0"});
    return model = path() / "new/merged";
  }

  double loss_of(const std::string& start, const Words& more) const {
    const Words command{"cktrain", start, "--data", data, "--gradients", path() / "unused.safetensors",
                        "--lora=2"};
    return call_for_json(command + more).at("loss").number();
  }

  Words learning{"--lora=2", "--steps=3", "--lr=0.02", "--validation", path() / "ids.jsonl"};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(cktrain_quantized, OverQuantized)

BOOST_AUTO_TEST_CASE(an_adapter_over_gguf_names_its_base_and_has_the_reported_loss) {
  for (const char* name : {"llama_k", "gpt2", "qwen2"}) {
    BOOST_TEST_INFO_SCOPE(name);
    model = fixture("gguf/models") / name / "model.gguf";
    const Json run = train(name, learning + Words{"--merge", "--backend=scalar"});
    const double loss = run.at("validation_loss").number();
    BOOST_TEST(loss < run.at("first_validation_loss").number() - 0.05);
    const Json config = Json::load(path() / name / "adapter_config.json");
    BOOST_TEST(fs::equivalent(config.at("base_model_name_or_path").string(), model));
    BOOST_TEST(config.at("fan_in_fan_out").boolean() == (name == std::string("gpt2")));
    for (const fs::path& result : {path() / name, path() / name / "merged/model.gguf"})
      BOOST_TEST(std::abs(loss_of(result, {"--dtype=fp32"}) / loss - 1) < 1e-4, result);
    BOOST_TEST(call({"ckrun", path() / name, "--tokens=3,14", "-n", "2"}).code == 0);
  }
}

BOOST_AUTO_TEST_CASE(the_merged_model_holds_the_dequantised_weights_that_were_trained_over) {
  const fs::path original = new_model(53);
  for (const std::string dtype : {"q4_0", "q4_k_m", "q5_k_m", "q6_k"}) {
    BOOST_TEST_INFO_SCOPE(dtype);
    model = original;
    const Json run = train(dtype.c_str(), learning + Words{"--merge", "--dtype", dtype});
    BOOST_TEST(std::abs(loss_of(original, {}) / run.at("first_validation_loss").number() - 1) > 1e-5);
    BOOST_TEST(std::abs(loss_of(path() / dtype / "merged", {}) / run.at("validation_loss").number() - 1) <
               1e-5);
  }
}

BOOST_AUTO_TEST_CASE(the_bits_depend_on_neither_threads_nor_recomputation) {
  train("one", learning + Words{"--threads=1"});
  train("three", learning + Words{"--threads=3", "--recompute"});
  BOOST_TEST(same_runs("one", "three", "adapter_model.safetensors"));
}

BOOST_AUTO_TEST_CASE(a_run_resumes_only_over_the_same_weights) {
  const std::string content = content_of(model);
  model = write("moved.gguf", content);
  train("out", learning);
  model = fixture("gguf/models/llama_k/model.gguf");
  BOOST_TEST(exits_with(0, "finished already", command("out", learning + Words{"--resume"})));
  BOOST_TEST(exits_with(1, "differ", command("out", learning + Words{"--resume", "--dtype=q8_0"})));
  std::string changed = content;
  changed[changed.size() - 100] ^= 1;
  model = write("changed.gguf", changed);
  BOOST_TEST(exits_with(1, "config or weights differ", command("out", learning + Words{"--resume"})));
}

BOOST_AUTO_TEST_CASE(a_large_frozen_table_stays_in_its_file) {
  new_model(16400);
  const Outcome explained = call(command("out", {"--lora=2", "--steps=1", "--explain"}));
  BOOST_TEST(explained.code == 0);
  BOOST_TEST(contains(explained.err, "not loaded"));
  // In full training it is loaded.
  const Json full = train("unused", {"--gradients", path() / "unused.safetensors"});
  BOOST_TEST(std::abs(loss_of(model, {}) / full.at("loss").number() - 1) < 1e-6);
}

BOOST_AUTO_TEST_CASE(full_training_is_refused_with_the_remedy) {
  BOOST_TEST(exits_with(1, "give --lora RANK", command("out", {})));
  model = path() / "graph.json";
  BOOST_REQUIRE(call({"ckgraph", "build", fixture("gguf/models/qwen2/model.gguf"), "-o", model}).code == 0);
  BOOST_TEST(exits_with(1, "give --lora RANK", command("out", {})));
  BOOST_TEST(!fs::exists(path() / "out"));
}

BOOST_AUTO_TEST_CASE(ckbench_times_adapters_over_gguf) {
  const Json timed = call_for_json({"ckbench", "train", model, "--lora=2", "--seq-len=4", "--repeat=1"});
  BOOST_TEST(timed.at("train_tok_s").number() > 0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
