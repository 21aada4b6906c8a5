// Whole models whose attention is that of a plugin built for ABI 1.0, against transformers.
#include <algorithm>

#include "formats/safetensors.hpp"
#include "helpers/testing.hpp"
#include "models/models.hpp"

namespace ck::test {
namespace {

struct OnPlugin {
  OnPlugin(const char* family, DType dtype)
      : answers(read_tensors(fixture("models") / family / "expected.safetensors")) {
    Model model = open_model(fixture("models") / family, {.dtype = dtype});
    engine = std::make_unique<Engine>(std::move(model.graph), model.weights,
                                      select_backends(CKERNEL_ATTENTION_PLUGIN));
  }

  std::span<const int32_t> prompt() const { return values_of<int32_t>(answers.at("prompt")); }

  /// Of the logits of the prompt's last tokens.
  double error_of(std::span<const float> logits) const {
    const std::span<const float> expected = values_of<float>(answers.at("logits"));
    const size_t count = std::min(logits.size(), expected.size());
    return relative_rms(logits.last(count), expected.last(count));
  }

  ByName<Tensor> answers;
  std::unique_ptr<Engine> engine;
};

BOOST_AUTO_TEST_CASE(it_runs_every_layer_in_both_modes) {
  const OnPlugin model("llama", DType::fp16);
  const auto layers = std::ranges::count(model.engine->graph().nodes, "attention", &Node::op);
  BOOST_TEST(layers > 0);
  for (const auto& [mode, tokens] : {std::pair{Mode::prefill, 5}, std::pair{Mode::decode, 1}}) {
    const Plan plan = model.engine->plan({{mode, {{names::tokens, tokens}}}});
    BOOST_TEST(std::ranges::count(plan.graph.nodes, "released.attention", &Node::kernel) == layers);
  }
}

BOOST_AUTO_TEST_CASE(chunks_give_the_logits_of_transformers) {
  for (const char* family : {"llama", "mistral", "qwen3", "gpt2"}) {
    for (const auto& [dtype, bound] : {std::pair{DType::fp32, 1e-4}, std::pair{DType::fp16, 20 * 0x1p-11}}) {
      const OnPlugin model(family, dtype);
      Sequence sequence(*model.engine, {.chunk = 17});
      BOOST_TEST(model.error_of(all_logits(sequence, model.prompt())) < bound,
                 family << " in " << name_of(dtype));
    }
  }
}

BOOST_AUTO_TEST_CASE(so_do_decode_steps_after_a_rewind_over_stale_slots) {
  const OnPlugin model("llama", DType::fp32);
  const std::span<const int32_t> prompt = model.prompt();
  const size_t kept = prompt.size() - 3;
  Sequence sequence(*model.engine, {});
  sequence.feed(prompt.first(kept));
  sequence.feed(prompt.first(4));
  sequence.rewind(static_cast<int64_t>(kept));
  std::span<const float> logits;
  for (size_t i = kept; i < prompt.size(); ++i) logits = sequence.step(prompt.subspan(i, 1));
  BOOST_TEST(model.error_of(logits) < 1e-4);
}

}  // namespace
}  // namespace ck::test
