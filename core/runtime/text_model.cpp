#include "runtime/text_model.hpp"

#include <algorithm>
#include <limits>

#include "ir/condition.hpp"
#include "ops/instance.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

void require_text_model(const Graph& graph) {
  const Buffer* logits = BufferIndex(graph).find(names::logits);
  const auto has_a_row_per = [&](const char* dimension) { return logits->shape[0] == Axis{dimension}; };
  if (logits == nullptr || logits->role != Role::output || logits->dtype != DType::fp32 ||
      logits->shape.size() != 2 || !(has_a_row_per(names::output_tokens) || has_a_row_per(names::tokens))) {
    fail("{}: it has no fp32 output 'logits' of shape [output_tokens, vocab]", not_a_decoder);
  }
  const std::string& vocab = logits->shape[1].dim;
  if (vocab == names::tokens || vocab == names::output_tokens || vocab == names::context) {
    fail("{}: the width of 'logits' depends on '{}'", not_a_decoder, vocab);
  }
  for (const Buffer& buffer : graph.buffers) {
    const bool supplied = (buffer.name == names::tokens || buffer.name == names::positions) &&
                          buffer.dtype == DType::int32 && buffer.shape == std::vector{Axis{names::tokens}};
    if (buffer.role == Role::input && !supplied)
      fail("{}: it has the input '{}'", not_a_decoder, buffer.name);
    if (buffer.role != Role::input && (buffer.name == names::tokens || buffer.name == names::positions))
      fail("{}: its buffer '{}' is not an input", not_a_decoder, buffer.name);
  }
}

}  // namespace

int64_t context_for(const Graph& graph, int64_t wanted) {
  const auto window = graph.dimensions.find(names::context);
  if (window == graph.dimensions.end()) fail("{}: it has no dimension 'context'", not_a_decoder);
  if (wanted > window->second) {
    fail("a context of {} tokens is more than the model's window of {}", wanted, window->second);
  }
  return wanted == 0 ? window->second : wanted;
}

int64_t vocab_of(const Graph& graph) {
  require_text_model(graph);
  return graph.shape_of(BufferIndex(graph).at(names::logits))[1];
}

int64_t token_limit_of(const Graph& graph, const OpRegistry& ops) {
  const BufferIndex buffers(graph);
  int64_t limit = std::numeric_limits<int32_t>::max();
  for (const Node& node : graph.nodes) {
    const auto runs = [&](Mode mode) { return holds(node.condition, graph, graph.mode.value_or(mode)); };
    const auto reader = std::ranges::find(node.bindings, names::tokens, &Binding::buffer);
    if (reader == node.bindings.end() || !(runs(Mode::prefill) || runs(Mode::decode))) continue;
    const OpInstance op = instantiate(node, graph, buffers, ops);
    if (const char axis = op.spec->find_arg(reader->arg)->indexes)
      limit = std::min(limit, op.extents.at(axis));
  }
  return limit;
}

}  // namespace ck
