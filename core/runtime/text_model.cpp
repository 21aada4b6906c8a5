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
    const bool supplied = comes_from_text(buffer.name) && buffer.dtype == DType::int32 &&
                          buffer.shape == std::vector{Axis{names::tokens}};
    if (buffer.role == Role::input && !supplied)
      fail("{}: it has the input '{}'", not_a_decoder, buffer.name);
    if (buffer.role != Role::input && (buffer.name == names::tokens || buffer.name == names::positions))
      fail("{}: its buffer '{}' is not an input", not_a_decoder, buffer.name);
  }
}

bool runs_on_text(const Node& node, const Graph& graph) {
  const auto runs = [&](Mode mode) { return holds(node.condition, graph, graph.mode.value_or(mode)); };
  return runs(Mode::prefill) || runs(Mode::decode);
}

}  // namespace

bool comes_from_text(std::string_view input) {
  return input == names::tokens || input == names::positions || input == lengths_input;
}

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
    const auto reader = std::ranges::find(node.bindings, names::tokens, &Binding::buffer);
    if (reader == node.bindings.end() || !runs_on_text(node, graph)) continue;
    const OpInstance op = instantiate(node, graph, buffers, ops);
    if (const char axis = op.spec->find_arg(reader->arg)->indexes)
      limit = std::min(limit, op.extents.at(axis));
  }
  return limit;
}

LengthRegimes::LengthRegimes(const Graph& graph, const OpRegistry& ops) {
  const BufferIndex buffers(graph);
  const Buffer* lengths = buffers.find(lengths_input);
  if (lengths == nullptr || lengths->role != Role::input) return;
  const auto reads_lengths = [&](const Binding& binding) {
    return &buffers.storage(binding.buffer) == lengths;
  };
  for (const Node& node : graph.nodes) {
    if (std::ranges::none_of(node.bindings, reads_lengths) || !runs_on_text(node, graph)) continue;
    const OpInstance op = instantiate(node, graph, buffers, ops);
    const auto attr = std::ranges::find(op.spec->attrs, "long_from", &AttrSpec::name);
    if (attr == op.spec->attrs.end() || attr->type != AttrType::integer)
      fail("{}: node '{}' reads '{}', but has no integer 'long_from'", not_a_decoder, node.name,
           lengths_input);
    limits_.push_back(op.integer(attr - op.spec->attrs.begin()));
  }
  std::ranges::sort(limits_);
}

int64_t LengthRegimes::of(int64_t length) const {
  return std::ranges::lower_bound(limits_, length) - limits_.begin();
}

int64_t LengthRegimes::longest_like(int64_t length) const {
  const auto limit = std::ranges::lower_bound(limits_, length);
  return limit == limits_.end() ? std::numeric_limits<int64_t>::max() : *limit;
}

}  // namespace ck
