// Whether a model's weights will fit in memory, before they are at hand.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/graph.hpp"

namespace ck {

/// Throws OutOfMemory if the weights alone cannot fit, once they have `dtype`. Large tables stay on disk.
/// A graph from a config only guesses how its weights are stored, which `stored_bytes` then corrects.
void check_that_weights_fit(Graph graph, std::optional<DType> dtype,
                            std::optional<int64_t> stored_bytes = {});

}  // namespace ck
