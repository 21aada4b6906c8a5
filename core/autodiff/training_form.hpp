#pragma once

#include "autodiff/backward.hpp"

namespace ck {

/// Rewrites a validated graph as the forward half of a training step, as each op's TrainingForm says:
/// attention loses its caches, a product with bf16 weights gets a bf16 input, and a head becomes its loss.
/// It also adds the dropout.
void to_training_form(Graph& graph, const BackwardOptions& options, const OpRegistry& ops);

}  // namespace ck
