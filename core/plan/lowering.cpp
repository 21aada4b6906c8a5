#include "plan/lowering.hpp"

#include <algorithm>
#include <unordered_set>

#include "autodiff/backward.hpp"
#include "ir/condition.hpp"
#include "ir/graph_editor.hpp"
#include "ir/structure.hpp"
#include "ops/instance.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

void bind_dimensions(Graph& graph, const ByName<int64_t>& values) {
  for (const auto& [name, value] : values) {
    if (!graph.dimensions.contains(name)) continue;
    graph.dimensions[name] = value;
    if (name == names::context && graph.config.contains("context_window"))
      graph.config["context_window"] = value;
  }
}

void remove_dead_nodes(Graph& graph, bool keep_outputs, const OpRegistry& ops) {
  const BufferIndex buffers(graph);
  std::unordered_set<std::string> needed;
  std::vector<Node> live;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const OpInstance op = instantiate(graph.nodes[i], graph, buffers, ops);
    bool is_live = op.has_state() && op.spec->state != StateKind::borrowed;
    op.for_each(Direction::out, [&](const Operand& out) {
      is_live = is_live || needed.contains(out.buffer) || (keep_outputs && out.role == Role::output);
    });
    if (!is_live) continue;
    op.for_each(Direction::in, [&](const Operand& in) { needed.insert(in.buffer); });
    live.push_back(std::move(graph.nodes[i]));
  }
  std::ranges::reverse(live);
  graph.nodes = std::move(live);
}

}  // namespace

Graph lower(Graph graph, const Lowering& lowering, const OpRegistry& ops) {
  if (graph.mode.value_or(lowering.mode) != lowering.mode) {
    fail("the graph is already lowered to {}", name_of(*graph.mode));
  }
  bind_dimensions(graph, lowering.dimensions);
  check_structure(graph);
  if (lowering.mode == Mode::backward && !graph.mode) graph = derive_backward(std::move(graph), {}, ops);
  apply_conditions(graph, lowering.mode);
  remove_dead_nodes(graph, lowering.outputs, ops);
  remove_unused_buffers(graph);
  graph.mode = lowering.mode;
  for (Node& node : graph.nodes)
    node.flags |= lowering.mode == Mode::backward ? int64_t{0} : inference_only_flag;
  return graph;
}

}  // namespace ck
