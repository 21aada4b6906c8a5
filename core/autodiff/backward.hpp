#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "autodiff/dropout.hpp"
#include "ops/registry.hpp"

namespace ck {

struct BackwardOptions {
  /// The weights that get gradients. By default all do.
  std::optional<std::set<std::string, std::less<>>> trained;
  /// Keeps only what passes between layers, and runs each layer again when its gradients are due.
  bool recompute = false;
  std::vector<DropoutSite> dropout;
};

/// Trained weights become fp32, unless they are bf16. Frozen ones keep any dtype.
void widen_trained_weights(Graph& forward, const BackwardOptions& options);

/// The graph of a training step: the forward nodes, and then those that the ops' gradient rules give.
/// A decoder gets a loss in place of its logits. Any other graph takes an input d_Y for each output Y,
/// and gives an output d_X for each floating-point input X. The gradient of a weight W is d_W.
Graph derive_backward(Graph forward, const BackwardOptions& options, const OpRegistry& ops);

}  // namespace ck
