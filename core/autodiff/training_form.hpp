#pragma once

#include "ir/graph.hpp"

namespace ck {

/// Rewrites a graph as the forward half of a training step. Attention loses its caches, a product
/// with bf16 weights gets a bf16 input, and a decoder's head becomes its loss.
void to_training_form(Graph& graph);

}  // namespace ck
