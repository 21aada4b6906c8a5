// Gradients against the sketches that tools/fixtures/make_gradient_fixtures.py records.
#pragma once

#include "tiny_models.hpp"

namespace ck::test {

/// Five sequences side by side.
const Batch& sketched_batch();

/// A model as the fixtures have it, with adapters or without.
struct SketchedModel {
  explicit SketchedModel(const fs::path& folder);
  /// With the values that follow from their names. No targets means the usual ones.
  Lora add_adapters(std::vector<std::string> targets);

  Graph graph;
  std::shared_ptr<const WeightSource> weights;
  TrainerOptions options;
};

/// Checks the loss and each gradient, on each backend that is not emulated, with recomputation and without.
void check_sketches(SketchedModel model, const Batch& batch, const fs::path& answers);

}  // namespace ck::test
