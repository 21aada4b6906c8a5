#pragma once

#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace ck::report {

/// Nodes in a row that belong to one layer, or to none, and the later such runs that are just like them.
struct Fold {
  size_t first_node = 0;
  size_t node_count = 0;
  /// This run's layer, and then those of its repeats. Empty outside the layers.
  std::vector<int> layers;
};

struct FoldedPlan {
  std::vector<Fold> folds;
  /// For a buffer that a repeat writes: the one that takes its place in the first run.
  ByName<std::string> stand_ins;
};

/// Layers are alike if their ops, kernels, attributes, dtypes, shapes and wiring are.
FoldedPlan fold_layers(const Plan& plan);

/// Such as "0–3, 7".
std::string describe_layers(std::vector<int> layers);

}  // namespace ck::report
