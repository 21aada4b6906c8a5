// Adapters over weights that are not stored as the graph has them.
#include <algorithm>
#include <random>

#include "formats/safetensors.hpp"
#include "helpers/testing.hpp"
#include "helpers/weights.hpp"
#include "model/folder.hpp"
#include "models/models.hpp"

namespace ck::test {
namespace {

/// Of rank 1, with a scale of 1.
void write_adapter(const TempDir& folder, std::string_view settings, const ByName<Tensor>& tensors) {
  folder.write(files::adapter_config,
               fmt::format(R"({{"peft_type": "LORA", "r": 1, "lora_alpha": 1, {}}})", settings));
  ByName<Tensor> named;
  for (const auto& [name, tensor] : tensors) named["base_model.model." + name] = tensor;
  write_tensors(folder.path() / files::adapter_weights, named);
}

std::vector<float> drawn(int64_t count) {
  std::mt19937 random(count);
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution<float>(-0.5F, 0.5F)(random);
  return values;
}

std::vector<float> logits_with(const fs::path& base, const fs::path& adapter) {
  ModelOptions options{.dtype = DType::fp32};
  options.adapter = adapter;
  const auto engine = engine_for(open_model(base, options), "scalar");
  Sequence sequence(*engine, {});
  return all_logits(sequence, std::vector<int32_t>{3, 1, 4, 1, 5, 9, 2, 6});
}

}  // namespace

BOOST_AUTO_TEST_SUITE(adapters_over_families)

BOOST_AUTO_TEST_CASE(an_update_goes_to_the_stored_rows_or_is_refused) {
  const fs::path base = fixture("families/qwen3_5");
  for (const std::string module : {"1.self_attn.q_proj", "0.linear_attn.in_proj_z"}) {
    ByName<Tensor> tensors = read_tensors(base / files::weights);
    Tensor& weight = tensors.at("model.language_model.layers." + module + ".weight");
    const Shape shape = weight.shape;
    const std::vector<float> a = drawn(shape[1]);
    const std::vector<float> b = drawn(shape[0]);
    std::vector<float> sum = floats_of(weight);
    for (int64_t i = 0; i < std::ssize(sum); ++i) sum[i] += b[i / shape[1]] * a[i % shape[1]];
    weight = tensor_of(sum, shape);
    const TempDir merged;
    fs::copy_file(base / files::config, merged.path() / files::config);
    write_tensors(merged.path() / files::weights, tensors);
    const std::vector<float> expected = logits_with(merged.path(), {});
    BOOST_TEST(relative_rms(logits_with(base, {}), expected) > 1e-2);

    // PEFT names a module as the whole model does, or as its text model alone does.
    for (const std::string layers : {"model.language_model.layers.", "model.layers."}) {
      const TempDir adapter;
      write_adapter(adapter, fmt::format(R"("target_modules": ["{}"])", module),
                    {{layers + module + ".lora_A.weight", tensor_of(a, {1, shape[1]})},
                     {layers + module + ".lora_B.weight", tensor_of(b, {shape[0], 1})}});
      const auto error_over = [&](const fs::path& model) {
        return relative_rms(logits_with(model, adapter.path()), expected);
      };
      BOOST_TEST(error_over(base) < 1e-4);
      if (module.ends_with("q_proj")) {
        BOOST_TEST(error_over(base / "model.gguf") < 1e-4);
      } else {
        BOOST_TEST(fails_with("GGUF file holds", [&] { error_over(base / "unfused.gguf"); }));
        BOOST_TEST(fails_with("GGUF file holds", [&] { error_over(base / "model.gguf"); }));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_saved_norm_means_what_it_does_in_the_checkpoint) {
  for (const fs::directory_entry& entry : fs::directory_iterator(fixture("families"))) {
    const Model plain = open_model(entry.path());
    const auto norm = std::ranges::find_if(plain.graph.buffers, [](const Buffer& buffer) {
      return buffer.source && buffer.source->tensor.ends_with("model.norm.weight");
    });
    if (norm == plain.graph.buffers.end()) continue;
    const Shape shape = plain.graph.shape_of(*norm);
    const std::vector<float> stored =
        read_all(*plain.weights, {.name = norm->source->tensor}, shape, shape[0]);
    const TempDir adapter;
    write_adapter(adapter, R"("target_modules": ["none"], "modules_to_save": ["model.norm"])",
                  {{"model.norm.weight", tensor_of(stored, shape)}});
    const auto check = [&](const fs::path& base) {
      ModelOptions options;
      options.adapter = adapter.path();
      const Model model = open_model(base, options);
      const Buffer& saved = BufferIndex(model.graph).at(norm->name);
      BOOST_TEST(reads_adapter(saved), base);
      BOOST_TEST((read_all(*model.weights, saved, shape, 5) == read_all(*plain.weights, *norm, shape, 5)),
                 base);
    };
    check(entry.path());
    const fs::path gguf = entry.path() / "model.gguf";
    if (fs::exists(gguf)) check(gguf);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
