// What a graph must be to run over a text: from `tokens` and `positions` to `logits`.
#pragma once

#include "ops/registry.hpp"

namespace ck {

inline constexpr const char* not_a_decoder = "the graph is not a text model";

/// `wanted` if the graph's window allows it, or for 0 that whole window.
int64_t context_for(const Graph& graph, int64_t wanted);
/// The width of the logits. Fails unless the graph is a text model.
int64_t vocab_of(const Graph& graph);
/// The first token that some node has no row for.
int64_t token_limit_of(const Graph& graph, const OpRegistry& ops);

}  // namespace ck
