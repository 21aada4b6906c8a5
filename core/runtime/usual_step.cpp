#include "runtime/usual_step.hpp"

#include <algorithm>

namespace ck {

int64_t usual_context(const Graph& graph, int64_t wanted) {
  if (wanted != 0) return context_for(graph, wanted);
  return graph.dimensions.contains(names::context) ? std::min(default_context, context_for(graph, 0)) : 0;
}

Lowering usual_step(const Graph& graph, Mode mode, int64_t tokens, int64_t context) {
  Lowering lowering{mode};
  if (mode == Mode::decode) tokens = 1;
  if (graph.dimensions.contains(names::context)) {
    if (tokens == 0) tokens = std::min(SequenceOptions().chunk, context);
    if (tokens > context) fail("{} tokens do not fit the context of {}", tokens, context);
    lowering.dimensions = {{names::context, context}, {names::output_tokens, 1}};
  }
  if (tokens != 0) lowering.dimensions[names::tokens] = tokens;
  return lowering;
}

}  // namespace ck
