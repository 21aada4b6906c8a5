// The sizes of a step, where a user has not given them all.
#pragma once

#include "runtime/sequence.hpp"

namespace ck {

inline constexpr int64_t default_context = 4096;

/// `wanted`, or for 0 the default within the graph's window. That is 0 if the graph has no context.
int64_t usual_context(const Graph& graph, int64_t wanted);

/// A step as a Sequence would take it. With 0 `tokens`, a text model prefills one chunk, and another
/// graph keeps its own value.
Lowering usual_step(const Graph& graph, Mode mode, int64_t tokens, int64_t context);

}  // namespace ck
