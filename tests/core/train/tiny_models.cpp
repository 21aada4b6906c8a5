#include "tiny_models.hpp"

#include <algorithm>

#include "formats/safetensors.hpp"
#include "models/models.hpp"

namespace ck::test {

Arrays read_arrays(const fs::path& file, std::string_view prefix) {
  Arrays arrays;
  for (const auto& [name, tensor] : read_tensors(file)) {
    if (name.starts_with(prefix)) arrays[name.substr(prefix.size())] = floats_of(tensor);
  }
  return arrays;
}

boost::test_tools::assertion_result agree(const Arrays& actual, const Arrays& expected, double tolerance) {
  boost::test_tools::assertion_result result(!expected.empty() && actual.size() == expected.size());
  result.message() << actual.size() << " tensors for " << expected.size();
  double worst = 0;
  for (const auto& [name, values] : expected) {
    const auto found = actual.find(name);
    if (found != actual.end() && found->second == values) continue;
    const double error = found == actual.end() ? 1 : relative_rms(found->second, values);
    worst = std::max(worst, error);
    if (error <= tolerance) continue;
    result = false;
    result.message() << "; " << name << " is off by " << error;
  }
  BOOST_TEST_MESSAGE("worst error " << worst << " of " << tolerance);
  return result;
}

const std::vector<Batch>& batches() {
  static const std::vector<Batch> all = [] {
    const ByName<Tensor> tensors = read_tensors(fixture("training/batches.safetensors"));
    const Shape& shape = tensors.at("tokens").shape;
    std::vector<Batch> list;
    for (int64_t i = 0; i < shape[0]; ++i) {
      const auto row = [&](const char* name) {
        const auto values = values_of<int32_t>(tensors.at(name)).subspan(i * shape[1], shape[1]);
        return std::vector(values.begin(), values.end());
      };
      list.push_back({row("tokens"), row("positions"), row("labels")});
    }
    return list;
  }();
  return all;
}

double label_count(const Batch& batch) {
  return static_cast<double>(std::ssize(batch.labels) - std::ranges::count(batch.labels, Batch::no_label));
}

Model tiny_model(const std::string& name, DType dtype) {
  return open_model(fixture("models") / name, {.dtype = dtype});
}

TrainerOptions usual_options() {
  return {
      .tokens = std::ssize(batches()[0].tokens), .threads = 1, .adamw = {.beta2 = 0.95, .weight_decay = 0.1}};
}

Arrays gradients_of(const Trainer& trainer) {
  const TempDir folder;
  export_gradients(folder.path() / "gradients", trainer.parameters());
  return read_arrays(folder.path() / "gradients");
}

Curve train(Trainer& trainer, int steps, double rate) {
  constexpr double max_norm = 4;
  Curve curve;
  for (int step = 0; step < steps; ++step) {
    const Batch& batch = batches()[step % batches().size()];
    curve.losses.push_back(trainer.accumulate(batch, 1 / label_count(batch)));
    curve.norms.push_back(trainer.gradient_norm());
    trainer.update(step, rate, std::min(1.0, max_norm / (curve.norms.back() + 1e-6)));
  }
  return curve;
}

}  // namespace ck::test
