#include "plan/last_rows.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "ir/graph_editor.hpp"

namespace ck {
namespace {

bool reads_rows(const Binding& binding, const OpSpec& spec) {
  const ArgSpec& arg = *spec.find_arg(binding.arg);
  return arg.direction == Direction::in && arg.axes.starts_with('t');
}

const std::string& result_arg(const OpSpec& spec) {
  return std::ranges::find(spec.args, Direction::out, &ArgSpec::direction)->name;
}

/// Empty unless the node is row-wise, and writes nothing else.
std::string_view row_wise_result(const Node& node, const OpSpec& spec) {
  const auto is_written = [&](const Binding& binding) {
    return spec.find_arg(binding.arg)->direction == Direction::out;
  };
  if (spec.rows != RowUse::row_wise || std::ranges::count_if(node.bindings, is_written) > 1) return {};
  return node.bound(result_arg(spec));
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
    const OpSpec& spec = ops.at(node.op);
    // Only fp32 rows can be copied.
    const auto is_other_dtype = [&](const Binding& binding) {
      return reads_rows(binding, spec) && buffers.at(binding.buffer).dtype != DType::fp32;
    };
    const std::string_view result = row_wise_result(node, spec);
    const bool narrows = !result.empty() && !needed_whole.contains(result) &&
                         std::ranges::none_of(node.bindings, is_other_dtype);
    if (narrows) found.emplace(result);
    for (const Binding& binding : node.bindings) {
      if ((!narrows && &node != &sink) || !reads_rows(binding, spec)) needed_whole.insert(binding.buffer);
    }
  }
  return found;
}

}  // namespace

bool compute_picked_rows_only(Graph& graph, const Node& picker, const OpRegistry& ops) {
  const auto narrowed = feeding_only(picker, graph, ops);
  // `picker` lies among the nodes that are replaced.
  const Node model = picker;  // NOLINT(performance-unnecessary-copy-initialization)
  const std::string& from = ops.at(model.op).args[0].name;
  const std::string& to = result_arg(ops.at(model.op));
  GraphEditor editor(graph);
  const Axis picked = editor.buffer(std::string(model.bound(to))).shape[0];
  const auto pick = [&](const std::string& whole, int layer) {
    Node copy{editor.add_like(whole, whole + ".last"), layer, model.op, model.bindings, model.attrs};
    for (Binding& binding : copy.bindings) {
      if (binding.arg == from) binding.buffer = whole;
      if (binding.arg == to) binding.buffer = copy.name;
    }
    editor.append(copy);
    return copy.name;
  };
  const auto narrow = [&](Node& node, const OpSpec& spec) {
    for (Binding& binding : node.bindings) {
      if (reads_rows(binding, spec) && !narrowed.contains(binding.buffer))
        binding.buffer = pick(binding.buffer, node.layer);
      if (spec.find_arg(binding.arg)->axes.starts_with('t')) editor.buffer(binding.buffer).shape[0] = picked;
    }
  };
  for (Node& node : std::exchange(graph.nodes, {})) {
    const OpSpec& spec = ops.at(node.op);
    if (narrowed.contains(row_wise_result(node, spec))) narrow(node, spec);
    graph.nodes.push_back(std::move(node));
  }
  return narrowed.contains(model.bound(from));
}

void compute_last_rows_only(Graph& graph, const OpRegistry& ops) {
  const auto sink = std::ranges::find(graph.nodes, RowUse::last_only,
                                      [&](const Node& node) { return ops.at(node.op).rows; });
  if (sink == graph.nodes.end()) return;
  const BufferIndex buffers(graph);
  const auto shape_of = [&](size_t arg) {
    return graph.shape_of(buffers.at(sink->bound(ops.at(sink->op).args[arg].name)));
  };
  if (shape_of(0) != shape_of(1)) compute_picked_rows_only(graph, *sink, ops);
}

}  // namespace ck
