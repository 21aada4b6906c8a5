#pragma once

#include <string_view>

#include "ir/graph.hpp"

namespace ck {

/// Whether a buffer or node with this condition is part of the graph in `mode`. An empty condition
/// always holds, and an unknown one is an error.
bool holds(std::string_view condition, const Graph& graph, Mode mode);

/// Removes the buffers and nodes whose condition fails, and clears the conditions of the rest.
void apply_conditions(Graph& graph, Mode mode);

}  // namespace ck
