#include "graphs/graphs.hpp"

#include <algorithm>

#include "support/error.hpp"

namespace ck::test {
namespace {

auto& named(auto& items, std::string_view name, auto member) {
  const auto found = std::ranges::find(items, name, member);
  if (found == items.end()) fail("the test's graph has no '{}'", name);
  return *found;
}

}  // namespace

void add_buffer(Graph& graph, const std::string& name, Role role, const std::vector<std::string>& dims) {
  Buffer& buffer = graph.buffers.emplace_back(Buffer{.name = name, .role = role});
  for (const std::string& dim : dims) buffer.shape.push_back({dim});
}

void add_node(Graph& graph, const std::string& op, std::vector<Binding> bindings, ByName<Value> attrs) {
  std::string name = bindings.back().buffer;
  graph.nodes.push_back(
      {.name = std::move(name), .op = op, .bindings = std::move(bindings), .attrs = std::move(attrs)});
}

Buffer& buffer_named(Graph& graph, std::string_view name) {
  return named(graph.buffers, name, &Buffer::name);
}
Node& node_named(Graph& graph, std::string_view name) { return named(graph.nodes, name, &Node::name); }

void rebind(Graph& graph, std::string_view node, std::string_view arg, std::string_view buffer) {
  named(node_named(graph, node).bindings, arg, &Binding::arg).buffer = buffer;
}

Graph gated_mlp() {
  Graph graph{.config = {{"rms_norm_eps", 1e-5}},
              .dimensions = {{"tokens", 3}, {"width", 21}, {"inner", 37}}};
  add_buffer(graph, "x", Role::input);
  add_buffer(graph, "gamma", Role::weight, {"width"});
  add_buffer(graph, "w_gate", Role::weight, {"inner", "width"});
  add_buffer(graph, "w_up", Role::weight, {"inner", "width"});
  add_buffer(graph, "w_down", Role::weight, {"width", "inner"});
  for (const char* name : {"n", "down"}) add_buffer(graph, name, Role::activation);
  for (const char* name : {"gate", "up", "silu", "gated"})
    add_buffer(graph, name, Role::activation, {"tokens", "inner"});
  add_buffer(graph, "y", Role::output);

  add_node(graph, "rmsnorm", {{"input", "x"}, {"gamma", "gamma"}, {"out", "n"}},
           {{"eps", ConfigRef{"rms_norm_eps"}}});
  add_node(graph, "linear", {{"input", "n"}, {"weight", "w_gate"}, {"out", "gate"}});
  add_node(graph, "linear", {{"input", "n"}, {"weight", "w_up"}, {"out", "up"}});
  add_node(graph, "activation", {{"input", "gate"}, {"out", "silu"}}, {{"function", "silu"}});
  add_node(graph, "mul", {{"a", "silu"}, {"b", "up"}, {"out", "gated"}});
  add_node(graph, "linear", {{"input", "gated"}, {"weight", "w_down"}, {"out", "down"}});
  add_node(graph, "add", {{"a", "x"}, {"b", "down"}, {"out", "y"}});
  return graph;
}

}  // namespace ck::test
