#pragma once

#include "ops/registry.hpp"

namespace ck {

/// Where only the last rows of a value are used, the row-wise nodes before it compute only those.
/// In a prompt, that spares all tokens but one most of the last layer.
void compute_last_rows_only(Graph& graph, const OpRegistry& ops);
/// The same before `picker`, one of the graph's nodes that copies some rows of its first argument. Copies of
/// it pick them earlier. True if its own input then has only those rows.
bool compute_picked_rows_only(Graph& graph, const Node& picker, const OpRegistry& ops);

}  // namespace ck
