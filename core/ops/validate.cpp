#include "ops/validate.hpp"

#include <algorithm>
#include <unordered_map>

#include "ir/condition.hpp"
#include "ir/structure.hpp"
#include "ops/instance.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

void check_updates_are_apart(const Node& node, const OpInstance& op) {
  op.for_each(Direction::state, [&](const Operand& updated) {
    const auto is_same = [&](const auto& other) { return other && other->buffer == updated.buffer; };
    if (std::ranges::count_if(op.operands, is_same) > 1)
      fail("node '{}': it updates buffer '{}', and binds it twice", node.name, updated.buffer);
  });
}

/// `readers` has the earlier nodes that borrow state, by its buffers.
void check_borrowing(const Node& node, const OpInstance& op, ByName<std::string>& readers) {
  op.for_each(Direction::state, [&](const Operand& state) {
    if (op.spec->state == StateKind::borrowed) {
      readers.emplace(state.buffer, node.name);
    } else if (readers.contains(state.buffer)) {
      fail("node '{}': it reads buffer '{}' before node '{}' has updated it", readers.at(state.buffer),
           state.buffer, node.name);
    }
  });
}

// Nodes run in the order listed and each value is written once, which also rules out cycles.
void check_dataflow(const Graph& graph, const OpRegistry& ops) {
  const BufferIndex buffers(graph);
  std::unordered_map<std::string, const Node*> writers;
  ByName<std::string> readers;
  for (const Node& node : graph.nodes) {
    const OpInstance op = instantiate(node, graph, buffers, ops);
    check_updates_are_apart(node, op);
    check_borrowing(node, op, readers);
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
  const auto is_result = [](const Buffer& buffer) {
    return buffer.role == Role::output || buffer.role == Role::grad;
  };
  if (std::ranges::none_of(graph.buffers, is_result)) fail("no buffer has the role output");
}

}  // namespace

void validate(const Graph& graph, const OpRegistry& ops) {
  check_structure(graph);
  for (const Mode mode : graph.mode ? std::vector{*graph.mode} : std::vector{Mode::prefill, Mode::decode}) {
    Graph active = graph;
    apply_conditions(active, mode);
    check_dataflow(active, ops);
  }
}

}  // namespace ck
