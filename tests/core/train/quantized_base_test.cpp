// LoRA over quantised weights, against PEFT on their values.
// tools/fixtures/make_quantized_training_fixtures.py makes the answers.
#include <algorithm>
#include <cmath>

#include "model/folder.hpp"
#include "models/models.hpp"
#include "tiny_models.hpp"
#include "train/start/base_model.hpp"

namespace ck::test {
namespace {

struct QuantizedRun {
  std::string model;
  std::optional<DType> dtype;

  std::string name() const { return dtype ? fmt::format("{}-{}", model, name_of(*dtype)) : model; }
  fs::path answers() const { return fixture("quantized_training") / (name() + ".safetensors"); }
  Model base() const {
    return open_base_model(fixture("gguf/models") / model / "model.gguf", {.dtype = dtype}, 0, LoraOptions())
        .model;
  }

  Trainer trainer(const std::string& backend, TrainerOptions options) const {
    const Model opened = base();
    const Lora lora = add_adapters(opened.graph, {.rank = 3, .alpha = 5});
    ByName<StoredTensor> tensors = open_checkpoint(opened.folder)->tensors();
    tensors.merge(ByName<StoredTensor>(open_checkpoint(answers())->tensors()));
    options.backward.trained = lora.trained();
    // Strictly, so that no product falls back on the scalar backend.
    return {lora.graph, StoredTensors("both", std::move(tensors)), select_backends(backend, true), options};
  }
};

const std::vector<QuantizedRun> quantized_runs{
    {"gpt2"}, {"llama_k"}, {"qwen3"}, {"qwen2", DType::q8_0}, {"qwen2", DType::q4_0}};

Batch batch_for_gguf_models() {
  constexpr int32_t vocabulary = 53;
  Batch batch = batches()[0];
  for (int32_t& id : batch.tokens) id %= vocabulary;
  for (int32_t& id : batch.labels) id %= vocabulary;
  return batch;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(quantized_base)

BOOST_AUTO_TEST_CASE(gradients_are_those_of_peft_on_the_dequantised_weights) {
  const Batch batch = batch_for_gguf_models();
  for (const std::string& backend : usable_backends()) {
    for (const QuantizedRun& run : quantized_runs) {
      const bool has_bf16 = std::ranges::count(run.base().graph.buffers, DType::bf16, &Buffer::dtype) != 0;
      // AMX rounds what it multiplies by a bf16 matrix.
      const double tolerance = has_bf16 && backend.starts_with("amx") ? 0x1p-6 : 1e-4;
      for (const bool recompute : {false, true}) {
        BOOST_TEST_CONTEXT(run.name() << " on " << backend << (recompute ? ", recomputed" : "")) {
          TrainerOptions options = usual_options();
          options.backward.recompute = recompute;
          Trainer trainer = run.trainer(backend, options);
          const double expected = read_arrays(run.answers()).at("losses")[0];
          BOOST_TEST(std::abs(trainer.accumulate(batch, 1 / label_count(batch)) / expected - 1) < tolerance);
          BOOST_TEST(std::abs(trainer.evaluate(batch) / label_count(batch) / expected - 1) < tolerance);
          BOOST_TEST(agree(gradients_of(trainer), read_arrays(run.answers(), "d/"), tolerance));
        }
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(each_frozen_matrix_is_held_once_and_in_its_own_dtype) {
  for (const QuantizedRun& run : quantized_runs) {
    const Model base = run.base();
    const BufferIndex buffers(base.graph);
    const Trainer trainer = run.trainer(usable_backends().back(), usual_options());
    std::set<std::string> seen;
    for (const Resident& resident : trainer.backward_plan().residents) {
      const Buffer* weight = buffers.find(resident.operand.buffer);
      if (weight == nullptr) continue;
      BOOST_TEST(seen.insert(weight->name).second, weight->name);
      BOOST_TEST(resident.bytes == byte_size(weight->dtype, element_count(resident.operand.shape)),
                 weight->name);
    }
    BOOST_TEST(seen.size() > 10U);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
