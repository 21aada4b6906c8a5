#include "autodiff/training_form.hpp"

#include <algorithm>
#include <utility>

#include "ir/condition.hpp"
#include "ir/graph_editor.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

/// How many bindings name each buffer, or an alias of it.
ByName<int> count_uses(const Graph& graph) {
  const BufferIndex buffers(graph);
  ByName<int> uses;
  for (const Node& node : graph.nodes) {
    for (const Binding& binding : node.bindings) ++uses[buffers.storage(binding.buffer).name];
  }
  return uses;
}

std::string& bound(Node& node, std::string_view arg) {
  return std::ranges::find(node.bindings, arg, &Binding::arg)->buffer;
}

void widen_weights(Graph& graph) {
  for (Buffer& buffer : graph.buffers) {
    if (buffer.role == Role::weight && buffer.dtype != DType::bf16) buffer.dtype = DType::fp32;
  }
}

void drop_caches(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.op != "attention") continue;
    node.op = "packed_attention";
    std::erase_if(node.bindings, [](const Binding& binding) { return binding.arg.ends_with("_cache"); });
  }
}

// The backward pass would otherwise keep the activated gate of every layer.
void join_gates(Graph& graph) {
  const BufferIndex buffers(graph);
  const ByName<int> uses = count_uses(graph);
  ByName<Node*> gates;
  for (Node& node : graph.nodes) {
    if (node.op == "activation" && node.bound("factor").empty()) {
      const Buffer& out = buffers.at(node.bound("out"));
      if (out.role == Role::activation && out.alias_of.empty() && uses.at(out.name) == 2)
        gates[out.name] = &node;
    }
    const auto gate = node.op == "mul" ? gates.find(node.bound("a")) : gates.end();
    if (gate == gates.end()) continue;
    node.op = std::exchange(gate->second->op, {});
    node.attrs = gate->second->attrs;
    node.bindings = {
        {"input", bound(*gate->second, "input")}, {"factor", bound(node, "b")}, {"out", bound(node, "out")}};
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.op.empty(); });
}

// The rounded input is what the product uses and what its weight's gradient uses.
void round_inputs(Graph& graph) {
  GraphEditor editor(graph);
  ByName<std::string> rounded;
  for (Node& node : std::exchange(graph.nodes, {})) {
    const auto is_bf16_weight = [&](const Binding& binding) {
      return binding.arg != "input" && editor.buffer(binding.buffer).dtype == DType::bf16;
    };
    const bool multiplies = node.op == "linear" || node.op == "gated_linear" || node.op == "qkv_linear";
    if (multiplies && std::ranges::any_of(node.bindings, is_bf16_weight) &&
        editor.buffer(bound(node, "input")).dtype != DType::bf16) {
      std::string& input = bound(node, "input");
      if (!rounded.contains(input)) {
        rounded[input] = editor.add_like(input, input + ".bf16", DType::bf16);
        editor.append({rounded[input], node.layer, "cast", {{"input", input}, {"out", rounded[input]}}});
      }
      input = rounded[input];
    }
    graph.nodes.push_back(std::move(node));
  }
}

void replace_head(Graph& graph, Node& head) {
  if (head.op != "linear" || head.bindings.size() != 3 || activates(head, graph) ||
      count_uses(graph)[names::logits] != 1) {
    fail("node '{}': the loss needs logits that come straight from a linear node without a bias", head.name);
  }
  GraphEditor editor(graph);
  const std::vector<Axis> rows{editor.buffer(names::logits).shape.front()};
  editor.add_as_named({.name = names::labels, .role = Role::input, .dtype = DType::int32, .shape = rows});
  editor.add_as_named({.name = names::shares, .role = Role::input, .shape = rows});
  editor.add_as_named({.name = names::loss, .role = Role::output, .shape = rows});
  head.op = "linear_cross_entropy";
  head.attrs.clear();
  head.bindings = {{"input", bound(head, "input")},
                   {"weight", bound(head, "weight")},
                   {"labels", names::labels},
                   {"shares", names::shares},
                   {"loss", names::loss}};
}

void add_loss(Graph& graph) {
  const auto head =
      std::ranges::find_if(graph.nodes, [](const Node& n) { return n.bound("out") == names::logits; });
  if (head == graph.nodes.end() || !graph.dimensions.contains(names::tokens)) return;
  for (Buffer& buffer : graph.buffers) {
    std::ranges::replace(buffer.shape, Axis{names::output_tokens}, Axis{names::tokens});
  }
  replace_head(graph, *head);
}

}  // namespace

void to_training_form(Graph& graph) {
  apply_conditions(graph, Mode::backward);
  widen_weights(graph);
  drop_caches(graph);
  join_gates(graph);
  round_inputs(graph);
  add_loss(graph);
  remove_unused_buffers(graph);
}

}  // namespace ck
