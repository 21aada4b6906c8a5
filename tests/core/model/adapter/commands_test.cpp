// Adapters in the commands.
#include "helpers/commands.hpp"

#include <fmt/format.h>

#include "adapters.hpp"
#include "formats/safetensors.hpp"
#include "helpers/tensors.hpp"
#include "ir/graph_json.hpp"
#include "language/language.hpp"
#include "model/folder.hpp"

namespace ck::test {
namespace {

struct AdapterCommands : TempDir {
  static Outcome call(Words words, const Words& more = {}) {
    words.insert(words.end(), more.begin(), more.end());
    return test::call(words);
  }

  static void succeed(const Words& words, const Words& more = {}) {
    const Outcome outcome = call(words, more);
    BOOST_TEST_REQUIRE(outcome.code == 0, outcome.err);
  }

  /// The relative RMS error of ckrun's logits from those of a fixture.
  double error_of(const Words& model, const std::string& name) const {
    const ByName<Tensor> expected = read_tensors(adapter_fixture(name) / "expected.safetensors");
    const std::string tokens = fmt::format("{}", fmt::join(values_of<int32_t>(expected.at("prompt")), ","));
    succeed(
        {"ckrun", "--tokens", tokens, "--max-tokens=1", "--dtype=fp32", "--logits", at("logits.safetensors")},
        model);
    return relative_rms(floats_of(read_tensors(at("logits.safetensors")).at("logits")),
                        floats_of(expected.at("logits")));
  }

  /// A run whose one step is too small to change anything.
  Words barely_train(const char* out) const {
    return {"cktrain", "--data", write("data.jsonl", R"({"input_ids": [1, 2, 3, 4]})"),
            "--out",   at(out),  "--lr=1e-12"};
  }

  std::string at(const char* name) const { return path() / name; }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(adapter_commands, AdapterCommands)

BOOST_AUTO_TEST_CASE(ckrun_and_ckgraph_take_an_adapter_in_each_way) {
  const AdapterCopy copy("gpt2");
  BOOST_TEST(error_of({adapter_fixture("beside")}, "beside") < 1e-4);
  BOOST_TEST(error_of({copy.path()}, "gpt2") < 1e-4);
  BOOST_TEST(error_of({base_of_fixture("gguf_llama"), "--adapter", adapter_fixture("gguf_llama")},
                      "gguf_llama") < 1e-4);
  succeed({"ckgraph", "build", copy.path(), "-o", at("graph.json")});
  succeed({"ckgraph", "lower", at("graph.json"), "--mode=prefill", "-o", at("prefill.json")});
  BOOST_TEST(error_of({at("prefill.json")}, "gpt2") < 1e-4);
  succeed({"ckgraph", "show", copy.path(), "-o", at("report.html")});
  BOOST_TEST(contains(content_of(at("report.html")), "lora_narrow"));
}

BOOST_AUTO_TEST_CASE(an_emitted_model_has_the_adapters_weights) {
  const AdapterCopy copy("embedding");
  succeed({"ckgraph", "emit", copy.path(), "--backend=hlir", "--format=mlir", "-o", at("emitted")});
  const ByName<Tensor> weights = read_tensors(at("emitted/weights.safetensors"));
  std::vector<float> scaled = floats_of(
      read_tensors(copy.path() / files::adapter_weights).at("base_model.model.lm_head.lora_B.weight"));
  for (float& value : scaled) value *= 2.5F;
  BOOST_TEST(floats_of(weights.at("head.lora_b")) == scaled);
}

BOOST_AUTO_TEST_CASE(an_adapters_files_are_not_overwritten) {
  const AdapterCopy copy("gpt2");
  const Outcome outcome = call({"ckgraph", "build", base_of_fixture("gpt2"), "--adapter", copy.path(), "-o",
                                copy.path() / files::adapter_config});
  BOOST_TEST(contains(outcome.err, "would overwrite the input"));
}

BOOST_AUTO_TEST_CASE(training_starts_from_the_adapted_model) {
  for (const char* name : {"beside", "gpt2", "embedding", "saved_embedding"}) {
    succeed(barely_train(name), {base_of_fixture(name), "--adapter", adapter_fixture(name)});
    BOOST_TEST(error_of({at(name)}, name) < 1e-4, name);
  }
  const AdapterCopy copy("all_linear");
  succeed({"ckgraph", "build", copy.path(), "-o", at("graph.json")});
  succeed(barely_train("graph"), {at("graph.json")});
  BOOST_TEST(error_of({at("graph/graph.json")}, "all_linear") < 1e-4);
  BOOST_TEST(
      contains(call(barely_train("narrow"), {copy.path(), "--dtype=bf16"}).err, "round the adapter away"));
}

BOOST_AUTO_TEST_CASE(a_new_adapter_names_a_base_only_if_that_is_the_model_that_was_trained) {
  const AdapterCopy copy("all_linear");
  Graph edited = open_model(base_of_fixture("all_linear")).graph;
  edited.config["rms_norm_eps"] = 0.5;
  write_graph(edited, at("edited.json"));
  for (const Words& model :
       {Words{at("edited.json")}, Words{copy.path(), "--random-weights=1"}, Words{copy.path()}}) {
    fs::remove_all(at("out"));
    Words command = barely_train("out");
    command.emplace_back("--lora=3");  // With its own rank, the adapter itself would be trained.
    succeed(command, model);
    BOOST_TEST(fails_with("names no base model; name the folder merged/", [&] { open_model(at("out")); }));
  }
  BOOST_TEST(error_of({at("out/merged")}, "all_linear") < 1e-4);

  succeed(barely_train("plain"), {base_of_fixture("all_linear"), "--lora=2"});
  BOOST_TEST(open_model(at("plain")).graph.checkpoint == edited.checkpoint);
  BOOST_TEST(!fs::exists(at("plain/merged")));
}

BOOST_AUTO_TEST_CASE(an_adapters_own_tokenizer_goes_with_the_bases_generation_settings) {
  fs::copy(base_of_fixture("all_linear"), at("base"));
  write("base/generation_config.json", R"({"eos_token_id": 7})");
  const AdapterCopy copy("all_linear");
  copy.set_base(at("base"));
  copy.write(files::tokenizer, R"({"model": {"type": "BPE", "vocab": {"a": 0, "b": 1}, "merges": []}})");
  const auto language = [&] {
    const Model model = open_model(copy.path());
    return Language(model.folder, false, model.generation);
  };
  BOOST_TEST(language().encode("ba") == std::vector<TokenId>({1, 0}));
  BOOST_TEST(language().stop_ids() == std::vector<TokenId>{7});
  copy.write(files::generation_config, R"({"eos_token_id": 9})");
  BOOST_TEST(language().stop_ids() == std::vector<TokenId>{9});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
