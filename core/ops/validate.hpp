#pragma once

#include "ops/registry.hpp"

namespace ck {

/// Checks a graph in every mode that it can run in. The error names the node, the buffer and the cause.
void validate(const Graph& graph, const OpRegistry& ops);

}  // namespace ck
