// What is special about the weights of recurrent layers: their names, axes, start, decay and dtype.
#include <algorithm>
#include <cmath>

#include "cktrain/training.hpp"
#include "formats/safetensors.hpp"
#include "helpers/tensors.hpp"

namespace ck::test {
namespace {

struct HybridTraining : Training {
  explicit HybridTraining(const char* family) : folder(fixture("families") / family) {
    model = folder;
    data = write("ids.jsonl", "{\"input_ids\": [3, 14, 15, 9, 26, 5, 35]}\n{\"input_ids\": [2, 7, 18]}\n");
  }

  /// The tensors after one step.
  ByName<Tensor> step(const char* out, const Words& more) const {
    train(out, Words{"--steps=1", "--threads=1"} + more);
    return read_tensors(path() / out / "model.safetensors");
  }

  fs::path folder;
};

ByName<Shape> shapes_of(const ByName<Tensor>& tensors) {
  ByName<Shape> shapes;
  for (const auto& [name, tensor] : tensors) shapes[name] = tensor.shape;
  return shapes;
}

std::vector<float> first_that_ends_with(const ByName<Tensor>& tensors, std::string_view end) {
  const auto found =
      std::ranges::find_if(tensors, [&](const auto& entry) { return entry.first.ends_with(end); });
  BOOST_TEST_REQUIRE((found != tensors.end()), end);
  return floats_of(found->second);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(training_recurrent_layers)

BOOST_AUTO_TEST_CASE(a_new_model_has_the_tensors_and_the_start_that_transformers_gives_it) {
  for (const std::string family : {"lfm2", "granite4h"}) {
    HybridTraining training(family.c_str());
    training.model = training.write("new/config.json", content_of(training.folder / "config.json"));
    const ByName<Tensor> tensors = training.step("out", {"--dtype=fp32", "--lr=1e-7"});
    BOOST_TEST((shapes_of(tensors) == shapes_of(read_tensors(training.folder / "model.safetensors"))),
               family);
    if (family == "lfm2") continue;
    for (float count = 0; const float value : first_that_ends_with(tensors, ".A_log"))
      BOOST_TEST(std::abs(value - std::log(++count)) < 1e-5);
    for (const char* ones : {".dt_bias", ".D"})
      BOOST_TEST(std::abs(first_that_ends_with(tensors, ones)[0] - 1) < 1e-5, ones);
  }
}

BOOST_AUTO_TEST_CASE(all_but_biases_and_norms_decay_as_they_are_stored) {
  const HybridTraining training("granite4h");
  const ByName<Tensor> before = read_tensors(training.folder / "model.safetensors");
  // The gradients are clipped to almost nothing.
  const ByName<Tensor> after =
      training.step("out", {"--dtype=fp32", "--lr=0.01", "--weight-decay=50", "--eps=0.1", "--clip=1e-6"});
  for (const auto& [name, tensor] : before) {
    std::vector<float> expected = floats_of(tensor);
    for (float& value : expected) value *= contains(name, "bias") || contains(name, "norm") ? 1.0F : 0.5F;
    BOOST_TEST(relative_rms(floats_of(after.at(name)), expected) < 1e-4, name);
  }
}

BOOST_AUTO_TEST_CASE(a_bf16_result_keeps_the_taps_as_they_were_trained) {
  const HybridTraining training("qwen3_5");
  for (const auto& [name, tensor] : training.step("out", {"--dtype=bf16"})) {
    if (!contains(name, "linear_attn")) continue;
    BOOST_TEST((tensor.dtype == (tensor.shape.size() == 2 ? DType::bf16 : DType::fp32)), name);
    BOOST_TEST((tensor.shape.size() == 3) == name.ends_with("conv1d.weight"), name);
  }
}

// A file of Granite 4 without Mamba has the architecture of Granite 3, whose modules have other names.
BOOST_AUTO_TEST_CASE(an_adapter_over_a_gguf_file_is_the_one_over_its_original) {
  for (const char* family : {"granite4h_mamba_only", "granite4", "granite"}) {
    BOOST_TEST_INFO_SCOPE(family);
    HybridTraining training(family);
    const Words options{"--dtype=fp32", "--lora=2", "--steps=2", "--lr=0.01", "--threads=1"};
    training.train("original", options);
    const auto shapes = [&](const fs::path& out) {
      return shapes_of(read_tensors(training.path() / out / "adapter_model.safetensors"));
    };
    const fs::path exported = training.path() / "model.gguf";
    BOOST_TEST(call({"ckgraph", "export", training.folder, "--dtype=fp32", "-o", exported}).code == 0);
    for (const auto& [out, file] :
         {std::pair("converted", training.folder / "model.gguf"), {"ours", exported}}) {
      training.model = file;
      training.train(out, options);
      BOOST_TEST_REQUIRE((shapes(out) == shapes("original")));
      BOOST_TEST(training.distance(fs::path(out) / "adapter_model.safetensors",
                                   "original/adapter_model.safetensors") < 1e-4);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
