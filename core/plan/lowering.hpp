#pragma once

#include "ops/registry.hpp"

namespace ck {

/// What one step of a graph is to do.
struct Lowering {
  Mode mode = Mode::prefill;
  /// New values for dimensions such as `tokens`. Those that the graph lacks are ignored.
  ByName<int64_t> dimensions;
  /// Without outputs a step only updates the state, as the early chunks of a prompt do.
  bool outputs = true;
};

/// The graph for that step: conditions applied, dimensions bound and unneeded work removed.
Graph lower(Graph graph, const Lowering& lowering, const OpRegistry& ops);

}  // namespace ck
