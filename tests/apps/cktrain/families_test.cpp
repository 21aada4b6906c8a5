// Each family is either trained as transformers would, or refused before any work.
#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "cktrain/training.hpp"
#include "formats/safetensors.hpp"
#include "helpers/tensors.hpp"

namespace ck::test {
namespace {

/// The mean cross-entropy of a text, from the logits of all its tokens.
double loss_of_text(const Tensor& logits, std::span<const int32_t> text) {
  BOOST_TEST_REQUIRE(logits.shape.front() == std::ssize(text));
  const auto vocab = static_cast<size_t>(logits.shape.back());
  double total = 0;
  for (size_t t = 0; t + 1 < text.size(); ++t) {
    const std::span<const float> row = values_of<float>(logits).subspan(t * vocab, vocab);
    const double greatest = std::ranges::max(row);
    double sum = 0;
    for (const float logit : row) sum += std::exp(logit - greatest);
    total += std::log(sum) + greatest - row[text[t + 1]];
  }
  return total / static_cast<double>(text.size() - 1);
}

std::set<std::string> tensor_names(const fs::path& file) {
  std::set<std::string> names;
  for (const auto& [name, tensor] : list_safetensors(file)) names.insert(name);
  return names;
}

/// One Gemma 4 has weights for keys and values in the layers that share a cache, and nothing reads those.
std::set<std::string> kept_tensors(const fs::path& folder) {
  std::set<std::string> names = tensor_names(folder / "model.safetensors");
  if (folder.filename() != "gemma4_e2b") return names;
  for (const int layer : {4, 5, 6}) {
    for (const char* part : {"k_proj", "v_proj", "k_norm"})
      names.erase(fmt::format("model.language_model.layers.{}.self_attn.{}.weight", layer, part));
  }
  return names;
}

/// Runs on a fixture's prompt.
struct FamilyTraining : Training {
  explicit FamilyTraining(const fs::path& folder) : expected(read_tensors(folder / "expected.safetensors")) {
    model = folder;
    data = write("prompt.jsonl", fmt::format("{{\"input_ids\": [{}]}}\n", fmt::join(prompt(), ", ")));
  }

  std::span<const int32_t> prompt() const { return values_of<int32_t>(expected.at("prompt")); }

  Words one_step(const char* out, const Words& more) const {
    return command(
        out, Words{"--dtype=fp32", "--steps=1", "--lr=0.01", "--threads=1", "--json", "--validation", data} +
                 more);
  }

  /// Training must start at the loss of transformers, and each result must have the loss that it ends at.
  void check_run(const Outcome& outcome, const Words& results) const {
    BOOST_TEST_REQUIRE(outcome.code == 0, outcome.err);
    const Json report = Json::parse(outcome.out, "the report");
    const double first = loss_of_text(expected.at("logits"), prompt());
    const double last = report.at("validation_loss").number();
    BOOST_TEST(std::abs(report.at("first_validation_loss").number() / first - 1) < 1e-4);
    BOOST_TEST(std::abs(last / first - 1) > 1e-3);
    for (const std::string& result : results) {
      call_for_json({"ckrun", path() / result, fmt::format("--tokens={}", fmt::join(prompt(), ",")),
                     "--dtype=fp32", "--threads=1", "--max-tokens=1", "--logits",
                     path() / "logits.safetensors"});
      const double loss = loss_of_text(read_tensors(path() / "logits.safetensors").at("logits"), prompt());
      BOOST_TEST(std::abs(loss / last - 1) < 1e-4, result);
    }
  }

  ByName<Tensor> expected;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(training_families)

BOOST_AUTO_TEST_CASE(each_is_trained_rightly_or_refused_by_a_node_before_its_data_is_read) {
  std::set<std::string> refused_models;
  for (const fs::directory_entry& entry : fs::directory_iterator(fixture("families"))) {
    BOOST_TEST_INFO_SCOPE(entry.path().filename());
    FamilyTraining training(entry.path());
    const Outcome full = run(training.one_step("full", {}));
    if (full.code != 0) {
      refused_models.insert(entry.path().filename());
      training.data = training.write("bad.jsonl", "not JSON\n");
      for (const Words& options : {Words{}, Words{"--lora=2"}}) {
        const Outcome refused = run(training.one_step("none", options));
        BOOST_TEST(refused.code == 1);
        BOOST_TEST(contains(refused.err, "this model cannot be trained: node '"));
      }
      continue;
    }
    training.check_run(full, {"full"});
    training.check_run(run(training.one_step("lora", {"--lora=2", "--merge"})), {"lora", "lora/merged"});
    if (Json::load(entry.path() / "config.json").find("quantization_config"))
      continue;  // Its scales are gone.
    BOOST_TEST((tensor_names(training.path() / "full/model.safetensors") == kept_tensors(entry.path())));
  }
  BOOST_TEST((refused_models == std::set<std::string>{"qwen4", "qwen4_exp", "qwen4_moe"}),
             fmt::format("refused: {}", fmt::join(refused_models, ", ")));
}

BOOST_AUTO_TEST_CASE(what_cannot_be_done_with_experts_is_refused_by_name) {
  FamilyTraining training(fixture("families/mixtral"));
  const auto refusal = [&](const Words& options) {
    const Outcome outcome = run(training.one_step("none", options));
    BOOST_TEST(outcome.code != 0);
    return outcome.err;
  };
  BOOST_TEST(contains(refusal({"--lora=2", "--lora-targets=w1"}), "The experts cannot take adapters"));
  BOOST_TEST(contains(refusal({"--lora=2", "--lora-targets=gate"}), "the router '"));

  training.model = training.write("balanced/config.json", R"({"model_type": "mixtral", "vocab_size": 101,
    "hidden_size": 16, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 8,
    "output_router_logits": true})");
  BOOST_TEST(contains(refusal({}), "output_router_logits"));
}

BOOST_AUTO_TEST_CASE(a_multimodal_model_is_drawn_by_its_text_config_and_written_under_its_names) {
  Training training;
  training.model =
      training.write("new/config.json", R"({"model_type": "gemma3", "initializer_range": 9, "text_config": {
    "vocab_size": 101, "hidden_size": 16, "intermediate_size": 8, "num_hidden_layers": 1, "head_dim": 4,
    "initializer_range": 0.5, "attention_dropout": 0.25}})");
  const Outcome outcome = run(training.command("out", {"--steps=1", "--lr=1e-6", "--weight-decay=1"}));
  BOOST_TEST_REQUIRE(outcome.code == 0, outcome.err);
  BOOST_TEST(contains(outcome.err, "attention_dropout 0.25"));

  const ByName<Tensor> tensors = read_tensors(training.path() / "out/model.safetensors");
  const auto size_of = [&](const std::string& name) {
    const std::vector<float> values = floats_of(tensors.at("model.language_model." + name));
    double squares = 0;
    for (const float value : values) squares += value * value;
    return std::sqrt(squares / static_cast<double>(values.size()));
  };
  BOOST_TEST(std::abs(size_of("embed_tokens.weight") - 0.5) < 0.05);
  BOOST_TEST(size_of("norm.weight") < 1e-5);  // The gain is 1 + w.
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
