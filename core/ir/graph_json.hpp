// The graph file. docs/ir.md describes it, and schemas/graph.schema.json is its schema.
#pragma once

#include <cstdint>

#include "ir/graph.hpp"
#include "ir/memory_plan.hpp"
#include "support/json.hpp"

namespace ck {

inline constexpr int64_t graph_version = 2;
inline constexpr int64_t graph_revision = 2;

/// Checks the form of the file, not the sense of the graph. `root` is the parsed `file`.
/// A file without a revision is in C-Kernel-Engine's dialect, which load_graph() upgrades.
Graph read_graph(const Json& root, const fs::path& file);

/// `memory` is recorded for a lowered graph.
void write_graph(const Graph& graph, const fs::path& file, const MemoryPlan* memory = nullptr);

}  // namespace ck
