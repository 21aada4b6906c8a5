#include "sketches.hpp"

#include <cmath>
#include <numeric>

#include "formats/safetensors.hpp"
#include "models/models.hpp"
#include "support/json.hpp"

namespace ck::test {
namespace {

uint32_t drawn(uint32_t key, size_t count) {
  uint32_t bits = key + static_cast<uint32_t>(count + 1) * 0x9E3779B9;
  bits = (bits ^ (bits >> 16)) * 0x85EBCA6B;
  bits = (bits ^ (bits >> 13)) * 0xC2B2AE35;
  return bits ^ (bits >> 16);
}

Arrays sketches_of(Arrays tensors) {
  for (auto& [name, values] : tensors) {
    std::vector<double> sums(16);
    for (size_t i = 0; i < values.size(); ++i)
      sums[i % sums.size()] += drawn(0, i) >> 31 == 0 ? values[i] : -values[i];
    values.assign(sums.begin(), sums.end());
  }
  return tensors;
}

/// The adapters of a file, over a model's own weights.
class AdaptersOver final : public WeightSource {
 public:
  AdaptersOver(std::shared_ptr<const WeightSource> base, const fs::path& file)
      : base_(std::move(base)), adapters_(file, list_safetensors(file)) {}

  void check(const Buffer& weight, const Shape& shape) const override { owner(weight).check(weight, shape); }
  RowReader open(const Buffer& weight, const Shape& shape) const override {
    return owner(weight).open(weight, shape);
  }

 private:
  const WeightSource& owner(const Buffer& weight) const {
    if (adapters_.tensors().contains(source_of(weight).tensor)) return adapters_;
    return *base_;
  }

  std::shared_ptr<const WeightSource> base_;
  StoredTensors adapters_;
};

}  // namespace

const Batch& sketched_batch() {
  static const Batch batch = [] {
    const ByName<Tensor> tensors = read_tensors(fixture("gradients/batch.safetensors"));
    const auto list = [&](const char* name) {
      const auto values = values_of<int32_t>(tensors.at(name));
      return std::vector(values.begin(), values.end());
    };
    return Batch{list("tokens"), list("positions"), list("labels")};
  }();
  return batch;
}

SketchedModel::SketchedModel(const fs::path& folder)
    : options{.tokens = std::ssize(sketched_batch().tokens), .threads = 1} {
  Model model = open_model(folder, {.dtype = DType::fp32});
  graph = std::move(model.graph);
  weights = std::move(model.weights);
}

Lora SketchedModel::add_adapters(std::vector<std::string> targets) {
  // What is stored quantised stays so under adapters.
  const Model as_stored = open_model(graph.checkpoint);
  for (const Buffer& stored : as_stored.graph.buffers) {
    if (is_quantized(stored.dtype))
      std::ranges::find(graph.buffers, stored.name, &Buffer::name)->dtype = stored.dtype;
  }
  const bool is_wrapped =
      Json::load(fs::path(graph.checkpoint) / "config.json").find("text_config").has_value();
  Lora lora = ck::add_adapters(
      graph, {.rank = 3, .alpha = 5, .target_modules = std::move(targets), .is_wrapped = is_wrapped});
  graph = lora.graph;
  options.backward.trained = lora.trained();

  // The gradients have the names and shapes of PEFT's tensors.
  const TempDir folder;
  const fs::path file = folder.path() / "adapters";
  const Trainer fresh(graph, *with_new_adapters(weights, lora, 0), select_backends("scalar"), options);
  export_gradients(file, fresh.parameters());
  ByName<Tensor> tensors = read_tensors(file);
  for (auto& [name, tensor] : tensors) {
    const uint32_t key = std::accumulate(name.begin(), name.end(), uint32_t{0}, drawn);
    std::vector<float> values(element_count(tensor.shape));
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<float>(drawn(key, i) >> 8) * 0x1p-26F - 0.125F;
    tensor = tensor_of(values, tensor.shape);
  }
  write_tensors(file, tensors);
  weights = std::make_shared<AdaptersOver>(weights, file);
  return lora;
}

void check_sketches(SketchedModel model, const Batch& batch, const fs::path& answers) {
  constexpr double tolerance = 1e-4;
  const double loss = read_arrays(answers).at("loss")[0];
  for (const auto& [key, value] : read_arrays(answers, "config/"))
    model.graph.config.at(key) = double{value[0]};
  for (const std::string& backend : usable_backends()) {
    if (backend.ends_with("-emulated")) continue;
    for (const bool recompute : {false, true}) {
      BOOST_TEST_CONTEXT(answers.stem() << " on " << backend << (recompute ? ", recomputing" : "")) {
        model.options.backward.recompute = recompute;
        Trainer trainer(model.graph, *model.weights, select_backends(backend), model.options);
        BOOST_TEST(std::abs(trainer.accumulate(batch, 1 / label_count(batch)) / loss - 1) < tolerance / 10);
        BOOST_TEST(agree(sketches_of(gradients_of(trainer)), read_arrays(answers, "d/"), tolerance));
      }
    }
  }
}

}  // namespace ck::test
