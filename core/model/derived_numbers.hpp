// Two kinds of attribute are numbers that were worked out from a graph's config: RoPE's divisors from
// rope_theta, and some scales of attention from head_dim. `meta` records how, so that an edit of the
// config cannot leave them behind.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/graph.hpp"
#include "model/rope.hpp"

namespace ck {

void record_divisors(Graph& graph, const Rope& rope);
/// `head_dim` is 0 for scales that do not depend on it.
void record_scales(Graph& graph, int64_t head_dim);

/// Whether it has such numbers without a record, as the first release's graphs do.
bool lacks_records(const Graph& graph);
/// Takes the records for those numbers that `origin`, the graph of its checkpoint, has too.
void adopt_records(Graph& graph, const Graph& origin);

/// Works the numbers out again where the config has been edited, or fails if that cannot be done.
/// Returns the nodes whose divisors no record explains. Those stay as they are.
std::vector<std::string> follow_edits(Graph& graph);

}  // namespace ck
