// Training against PyTorch and PEFT.
#include <algorithm>
#include <cmath>

#include "model/folder.hpp"
#include "models/models.hpp"
#include "tiny_models.hpp"

namespace ck::test {
namespace {

using Names = std::vector<std::string>;

constexpr int recorded_steps = 20;
constexpr double recorded_rate = 3e-3;
constexpr double bf16_rate = 5e-5;
constexpr double fp32_tolerance = 1e-4;

Names all_models() {
  Names names;
  for (const fs::directory_entry& entry : fs::directory_iterator(fixture("models"))) {
    names.push_back(entry.path().filename());
  }
  return names;
}

/// A model on a backend.
struct Run {
  std::string model;
  std::string backend;

  Trainer trainer(const TrainerOptions& options = usual_options(), DType dtype = DType::fp32) const {
    const Model opened = tiny_model(model, dtype);
    return {opened.graph, *opened.weights, select_backends(backend), options};
  }
  fs::path answers(const std::string& variant = "") const {
    return fixture("training") / (model + variant + ".safetensors");
  }
};

// The emulated backends are slow, so they get one model of each kind of norm.
void for_each_run(const Names& models, const std::function<void(const Run&)>& check) {
  for (const std::string& backend : usable_backends()) {
    for (const std::string& model : models) {
      if (backend.ends_with("-emulated") && model != "gpt2_prefixed" && model != "qwen3") continue;
      BOOST_TEST_CONTEXT(model << " on " << backend) { check({model, backend}); }
    }
  }
}

void check_first_step(Trainer& trainer, const fs::path& answers, double tolerance) {
  const Batch& batch = batches()[0];
  const double expected = read_arrays(answers).at("losses")[0];
  BOOST_TEST(std::abs(trainer.accumulate(batch, 1 / label_count(batch)) / expected - 1) < tolerance / 10);
  BOOST_TEST(std::abs(trainer.evaluate(batch) / label_count(batch) / expected - 1) < tolerance / 10);
  BOOST_TEST(agree(gradients_of(trainer), read_arrays(answers, "d/"), tolerance));
}

double largest_relative_error(const std::vector<double>& actual, const std::vector<float>& expected) {
  double largest = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double error = std::abs(actual.at(i) / expected[i] - 1);
    if (std::isnan(error)) return error;
    largest = std::max(largest, error);
  }
  BOOST_TEST_MESSAGE("largest error " << largest);
  return largest;
}

void check_curve(const Curve& curve, const fs::path& answers) {
  const Arrays expected = read_arrays(answers);
  BOOST_TEST(largest_relative_error(curve.losses, expected.at("losses")) < fp32_tolerance);
  BOOST_TEST(largest_relative_error(curve.norms, expected.at("norms")) < 10 * fp32_tolerance);
}

/// Some rows of a batch, and then padding.
Batch part_of(const Batch& batch, int64_t first, int64_t end, int64_t length) {
  const auto cut = [&](const std::vector<int32_t>& values, int32_t padding) {
    std::vector<int32_t> part(values.begin() + first, values.begin() + end);
    part.resize(length, padding);
    return part;
  };
  return {cut(batch.tokens, 0), cut(batch.positions, 0), cut(batch.labels, Batch::no_label)};
}

std::vector<std::byte> bits_of(const Trainer& trainer) {
  std::vector<std::byte> bits;
  for (const Parameter& parameter : trainer.parameters()) {
    for (const std::span<float> array : {parameter.values, parameter.mean, parameter.variance}) {
      bits.insert(bits.end(), std::as_bytes(array).begin(), std::as_bytes(array).end());
    }
  }
  return bits;
}

/// The adapters' values come from the fixture, by the names that their sources give.
Trainer peft_trainer(const Run& run, bool recompute) {
  const Model model = tiny_model(run.model);
  const Names targets =
      run.model == "qwen3" ? Names{"q_proj", "self_attn.v_proj", "layers.1.mlp.down_proj"} : Names{};
  const Lora lora = add_adapters(model.graph, {.rank = 3, .alpha = 5, .target_modules = targets});
  ByName<StoredTensor> tensors = open_checkpoint(model.folder)->tensors();
  tensors.merge(ByName<StoredTensor>(open_checkpoint(run.answers("-lora"))->tensors()));
  TrainerOptions options = usual_options();
  options.backward = {lora.trained(), recompute};
  return {lora.graph, StoredTensors("both", std::move(tensors)), select_backends(run.backend), options};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(against_pytorch)

BOOST_AUTO_TEST_CASE(fp32_gradients_agree_with_and_without_recomputation) {
  for_each_run(all_models(), [](const Run& run) {
    for (const bool recompute : {false, true}) {
      TrainerOptions options = usual_options();
      options.backward.recompute = recompute;
      Trainer trainer = run.trainer(options);
      check_first_step(trainer, run.answers(), fp32_tolerance);
    }
  });
}

BOOST_AUTO_TEST_CASE(micro_batches_with_unequal_labels_equal_one_batch) {
  for_each_run({"gpt2_prefixed", "qwen2", "qwen3"}, [](const Run& run) {
    // The sequences have 23, 1, 37 and 9 tokens. The last part has no label at all.
    const Batch& whole = batches()[0];
    TrainerOptions options = usual_options();
    options.tokens = 38;
    Trainer trainer = run.trainer(options);
    double loss = 0;
    for (const auto& [first, end] : {std::pair{0, 23}, {23, 61}, {61, 70}, {70, 70}}) {
      loss += trainer.accumulate(part_of(whole, first, end, options.tokens), 1 / label_count(whole));
    }
    BOOST_TEST(std::abs(loss / read_arrays(run.answers()).at("losses")[0] - 1) < fp32_tolerance / 10);
    BOOST_TEST(agree(gradients_of(trainer), read_arrays(run.answers(), "d/"), fp32_tolerance));
  });
}

BOOST_AUTO_TEST_CASE(twenty_steps_follow_adamw_with_decay_and_clipping) {
  for_each_run(all_models(), [](const Run& run) {
    Trainer trainer = run.trainer();
    check_curve(train(trainer, recorded_steps, recorded_rate), run.answers());
    if (run.model != "qwen3") return;
    const TempDir out;
    export_model(out.path(), tiny_model(run.model), trainer.parameters());
    BOOST_TEST(agree(read_arrays(out.path() / files::weights), read_arrays(run.answers(), "final/"),
                     fp32_tolerance));
  });
}

// A value all but halfway between two bf16 numbers may round either way, and the change spreads.
// AMX also rounds the gradients that go into a product.
BOOST_AUTO_TEST_CASE(bf16_gradients_follow_the_contract) {
  for_each_run({"gpt2_prefixed", "llama", "qwen3"}, [](const Run& run) {
    Trainer trainer = run.trainer(usual_options(), DType::bf16);
    check_first_step(trainer, run.answers("-bf16"), run.backend.starts_with("amx") ? 0x1p-6 : 0x1p-8);
  });
}

BOOST_AUTO_TEST_CASE(updates_too_small_for_bf16_add_up) {
  for_each_run({"gpt2_prefixed", "llama"}, [](const Run& run) {
    Trainer trainer = run.trainer(usual_options(), DType::bf16);
    const Curve curve = train(trainer, recorded_steps, bf16_rate);
    // Over the run the loss on each batch falls by about 2%.
    BOOST_TEST(largest_relative_error(curve.losses, read_arrays(run.answers("-bf16")).at("losses")) < 1e-3);
  });
}

BOOST_AUTO_TEST_CASE(decay_too_small_for_bf16_adds_up) {
  for_each_run({"llama"}, [](const Run& run) {
    Trainer trainer = run.trainer(usual_options(), DType::bf16);
    constexpr int updates = 100;
    constexpr double shrinkage = 0x1p-11;
    Arrays expected;
    for (const Parameter& parameter : trainer.parameters()) {
      const double factor = parameter.shape.size() == 2 ? std::pow(1 - shrinkage, updates) : 1;
      for (const float value : parameter.values)
        expected[parameter.weight.name].push_back(static_cast<float>(value * factor));
    }
    const double before = trainer.evaluate(batches()[0]);
    for (int i = 0; i < updates; ++i) trainer.update(i, shrinkage / usual_options().adamw.weight_decay, 1);
    Arrays actual;
    for (const Parameter& parameter : trainer.parameters())
      actual[parameter.weight.name].assign(parameter.values.begin(), parameter.values.end());
    BOOST_TEST(agree(actual, expected, 1e-5));

    // The rounded copies have followed.
    const double after = trainer.evaluate(batches()[0]);
    BOOST_TEST(after != before);
    trainer.values_changed();
    BOOST_TEST(trainer.evaluate(batches()[0]) == after);
  });
}

BOOST_AUTO_TEST_CASE(lora_agrees_with_peft) {
  for_each_run({"gpt2", "llama", "qwen3"}, [](const Run& run) {
    for (const bool recompute : {false, true}) {
      Trainer trainer = peft_trainer(run, recompute);
      check_first_step(trainer, run.answers("-lora"), fp32_tolerance);
    }
    Trainer trainer = peft_trainer(run, false);
    check_curve(train(trainer, recorded_steps, recorded_rate), run.answers("-lora"));
  });
}

BOOST_AUTO_TEST_CASE(the_bits_do_not_depend_on_the_threads) {
  for_each_run({"gpt2_prefixed", "qwen2"}, [](const Run& run) {
    for (const DType dtype : {DType::fp32, DType::bf16}) {
      const auto outcome = [&](int threads) {
        TrainerOptions options = usual_options();
        options.threads = threads;
        Trainer trainer = run.trainer(options, dtype);
        const Curve curve = train(trainer, 2, recorded_rate);
        return std::tuple(curve.losses, curve.norms, bits_of(trainer));
      };
      const auto alone = outcome(1);
      for (const int threads : {2, 5}) BOOST_TEST((outcome(threads) == alone), name_of(dtype) << threads);
    }
  });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
