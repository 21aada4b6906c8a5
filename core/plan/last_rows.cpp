#include "plan/last_rows.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>
#include <utility>

#include "ir/graph_editor.hpp"

namespace ck {
namespace {

/// Row t of the output depends on row t of the inputs alone.
bool is_row_wise(const Node& node) {
  constexpr std::array ops{"add", "mul", "activation", "rmsnorm", "layernorm", "linear", "gated_linear"};
  return std::ranges::find(ops, node.op) != ops.end();
}

bool reads_rows(const Node& node, const Binding& binding, const OpRegistry& ops) {
  const ArgSpec& arg = *std::ranges::find(ops.at(node.op).args, binding.arg, &ArgSpec::name);
  return arg.direction == Direction::in && arg.axes.starts_with('t');
}

/// The outputs that reach nothing but `sink`, and only through row-wise nodes.
std::set<std::string, std::less<>> feeding_only(const Node& sink, const Graph& graph, const OpRegistry& ops) {
  const BufferIndex buffers(graph);
  std::set<std::string_view> needed_whole;
  for (const Buffer& buffer : graph.buffers) {
    if (buffer.role != Role::activation || !buffer.alias_of.empty()) needed_whole.insert(buffer.name);
    needed_whole.insert(buffer.alias_of);
  }
  std::set<std::string, std::less<>> found;
  for (const Node& node : graph.nodes | std::views::reverse) {
    const auto is_bf16_input = [&](const Binding& binding) {
      return reads_rows(node, binding, ops) && buffers.at(binding.buffer).dtype != DType::fp32;
    };
    const bool narrows = is_row_wise(node) && std::ranges::none_of(node.bindings, is_bf16_input) &&
                         !needed_whole.contains(node.bound("out"));
    if (narrows) found.emplace(node.bound("out"));
    for (const Binding& binding : node.bindings) {
      if ((!narrows && &node != &sink) || !reads_rows(node, binding, ops))
        needed_whole.insert(binding.buffer);
    }
  }
  return found;
}

}  // namespace

void compute_last_rows_only(Graph& graph, const OpRegistry& ops) {
  const auto sink = std::ranges::find(graph.nodes, "last_rows", &Node::op);
  if (sink == graph.nodes.end()) return;
  GraphEditor editor(graph);
  const Buffer last = editor.buffer(std::string(sink->bound("out")));
  if (graph.shape_of(last) == graph.shape_of(editor.buffer(std::string(sink->bound("input"))))) return;

  const auto narrowed = feeding_only(*sink, graph, ops);
  for (Node& node : std::exchange(graph.nodes, {})) {
    for (Binding& binding : node.bindings) {
      if (!narrowed.contains(node.bound("out"))) break;
      if (reads_rows(node, binding, ops) && !narrowed.contains(binding.buffer)) {
        const std::string rows = editor.add_like(binding.buffer, binding.buffer + ".last");
        editor.append({rows, node.layer, "last_rows", {{"input", binding.buffer}, {"out", rows}}});
        binding.buffer = rows;
      }
      if (binding.arg == "out" || reads_rows(node, binding, ops))
        editor.buffer(binding.buffer).shape[0] = last.shape[0];
    }
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace ck
