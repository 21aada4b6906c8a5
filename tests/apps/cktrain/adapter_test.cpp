// An adapter as the start of a run. tools/fixtures/make_adapter_gradient_fixtures.py records PEFT's answers.
#include <fmt/format.h>

#include "cktrain/training.hpp"
#include "formats/safetensors.hpp"
#include "helpers/tensors.hpp"
#include "train/export/export.hpp"

namespace ck::test {
namespace {

struct FromAdapter : Training {
  /// Makes the fixture's base the model, and its prompt the data.
  Words start_from(const std::string& name) {
    const fs::path adapter = fixture("adapters") / name;
    const Json config = Json::load(adapter / "adapter_config.json");
    model = fixture(std::string(config.at("base_model_name_or_path").string()));
    const ByName<Tensor> expected = read_tensors(adapter / "expected.safetensors");
    prompt = fmt::format("{}", fmt::join(values_of<int32_t>(expected.at("prompt")), ","));
    data = write("prompt.jsonl", fmt::format("{{\"input_ids\": [{}]}}\n", prompt));
    return {"--adapter", adapter, "--lora=2", "--dtype=fp32"};
  }

  double first_loss(const std::string& start, const Words& more) const {
    const Words command{"cktrain",   start, "--data", data, "--gradients", path() / "unused.safetensors",
                        "--batch=13"};
    return call_for_json(command + more).at("loss").number();
  }

  std::string prompt;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(cktrain_adapter, FromAdapter)

BOOST_AUTO_TEST_CASE(the_gradients_are_those_of_peft) {
  for (const fs::directory_entry& entry : fs::directory_iterator(fixture("adapter_gradients"))) {
    BOOST_TEST_INFO_SCOPE(entry.path().stem());
    train("unused", start_from(entry.path().stem()) + Words{"--gradients", path() / "gradients.safetensors"});
    const ByName<Tensor> ours = read_tensors(path() / "gradients.safetensors");
    const ByName<Tensor> expected = read_tensors(entry.path());
    BOOST_TEST_REQUIRE(ours.size() == expected.size());
    for (const auto& [name, tensor] : expected)
      BOOST_TEST(relative_rms(floats_of(ours.at(name)), floats_of(tensor)) < 1e-4, name);
  }
}

BOOST_AUTO_TEST_CASE(the_result_is_the_same_adapter_with_other_a_and_b) {
  for (const char* name : {"patterns", "gemma3", "saved_embedding", "saved_tied", "gguf_llama"}) {
    BOOST_TEST_INFO_SCOPE(name);
    const Words more{"--merge", "--steps=2", "--lr=0.01", "--validation", path() / "prompt.jsonl"};
    const Words start = start_from(name);
    const Json run = train(name, start + more);
    const double loss = run.at("validation_loss").number();
    BOOST_TEST(loss < run.at("first_validation_loss").number() - 0.01);
    for (const fs::path& result : {path() / name, exported_name(path() / name / "merged")})
      BOOST_TEST(std::abs(first_loss(result, {"--dtype=fp32", "--lora=2"}) / loss - 1) < 1e-5, result);

    const fs::path before = fixture("adapters") / name;
    const Json config = Json::load(path() / name / "adapter_config.json");
    const Json earlier = Json::load(before / "adapter_config.json");
    for (const auto& [key, value] : earlier.members()) {
      if (key != "base_model_name_or_path" && !value.is_null())
        BOOST_TEST(config.at(key).dump() == value.dump());
    }
    BOOST_TEST(fs::equivalent(config.at("base_model_name_or_path").string(), model));
    const ByName<Tensor> tensors = read_tensors(path() / name / "adapter_model.safetensors");
    for (const auto& [key, tensor] : read_tensors(before / "adapter_model.safetensors")) {
      const bool is_trained =
          key.find(".lora_") != std::string::npos && key.find("vision") == std::string::npos;
      BOOST_TEST((floats_of(tensors.at(key)) != floats_of(tensor)) == is_trained, key);
    }
  }
}

BOOST_AUTO_TEST_CASE(over_a_quantised_base_it_starts_where_it_ended_and_can_be_resumed) {
  model = fixture("gguf/models/llama_v2/model.gguf");
  data = write("few.jsonl", R"({"input_ids": [1, 2, 3, 4, 5, 6]})");
  const Words usual{"--lora=2", "--lora-alpha=7", "--lora-targets=q_proj,up_proj", "--dtype=q4_0"};
  const Words steps{"--lr=0.01", "--min-lr=0.01", "--validation", data, "--resume", "--merge"};
  const double ended = train("first", usual + steps + Words{"--steps=3"}).at("validation_loss").number();
  model = path() / "first";
  const Json second = train("at_once", usual + steps + Words{"--steps=4"});
  BOOST_TEST(std::abs(second.at("first_validation_loss").number() / ended - 1) < 1e-5);
  const double merged = first_loss(exported_name(path() / "at_once/merged"), {"--lora=1"});
  BOOST_TEST(std::abs(merged / second.at("validation_loss").number() - 1) < 1e-4);
  for (const char* count : {"--steps=2", "--steps=4"}) train("out", usual + steps + Words{count});
  BOOST_TEST((bytes("out/adapter_model.safetensors") == bytes("at_once/adapter_model.safetensors")));
  model = path() / "at_once";
  BOOST_TEST(exits_with(1, "config or weights differ", command("out", usual + steps + Words{"--steps=9"})));
}

BOOST_AUTO_TEST_CASE(what_does_not_go_on_with_the_adapter_is_said) {
  const Words start = start_from("saved_head");
  BOOST_TEST(exits_with(0, "only the adapter's A and B are trained", command("a", start)));
  BOOST_TEST(
      exits_with(0, "has alpha 5, and not 4, so a new one", command("b", start + Words{"--lora-alpha=4"})));
  BOOST_TEST(exits_with(0, "has other targets", command("c", start + Words{"--lora-targets=q_proj"})));
  BOOST_TEST(exits_with(0, "has rank 2, and not 3", command("d", {start[0], start[1], "--lora=3"})));
  BOOST_TEST(exits_with(1, "on lm_head cannot be trained further", command("e", start_from("embedding"))));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
