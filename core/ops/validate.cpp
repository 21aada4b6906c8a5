#include "ops/validate.hpp"

#include <algorithm>
#include <unordered_map>

#include "ir/condition.hpp"
#include "ir/structure.hpp"
#include "ops/instance.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

// Nodes run in the order listed and each value is written once, which also rules out cycles.
void check_dataflow(const Graph& graph, const OpRegistry& ops) {
  const BufferIndex buffers(graph);
  std::unordered_map<std::string, const Node*> writers;
  for (const Node& node : graph.nodes) {
    const OpInstance op = instantiate(node, graph, buffers, ops);
    op.for_each(Direction::in, [&](const Operand& input) {
      const bool computed = input.role == Role::activation || input.role == Role::output;
      if (computed && !writers.contains(input.buffer)) {
        fail("node '{}': it reads buffer '{}', which no earlier node writes", node.name, input.buffer);
      }
    });
    op.for_each(Direction::out, [&](const Operand& output) {
      const auto [writer, is_first] = writers.emplace(output.buffer, &node);
      if (!is_first) {
        fail("node '{}': it writes buffer '{}', as node '{}' does", node.name, output.buffer,
             writer->second->name);
      }
    });
  }
  for (const Buffer& buffer : graph.buffers) {
    if (buffer.role == Role::output && !writers.contains(buffer.name)) {
      fail("buffer '{}': it is an output, but no node writes it", buffer.name);
    }
  }
  if (std::ranges::count(graph.buffers, Role::output, &Buffer::role) == 0)
    fail("no buffer has the role output");
}

}  // namespace

void validate(const Graph& graph, const OpRegistry& ops) {
  check_structure(graph);
  for (const Mode mode : {Mode::prefill, Mode::decode}) {
    if (graph.mode.value_or(mode) != mode) continue;
    Graph active = graph;
    apply_conditions(active, mode);
    check_dataflow(active, ops);
  }
}

}  // namespace ck
