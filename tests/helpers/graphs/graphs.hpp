// Small graphs for tests to start from and to break.
#pragma once

#include "ir/graph.hpp"

namespace ck::test {

void add_buffer(Graph& graph, const std::string& name, Role role,
                const std::vector<std::string>& dims = {"tokens", "width"});
/// The node is named after the buffer of its last binding.
void add_node(Graph& graph, const std::string& op, std::vector<Binding> bindings, ByName<Value> attrs = {});

Buffer& buffer_named(Graph& graph, std::string_view name);
Node& node_named(Graph& graph, std::string_view name);
/// Binds `arg` of the node to another buffer.
void rebind(Graph& graph, std::string_view node, std::string_view arg, std::string_view buffer);

/// y = x + down(silu(gate(n)) * up(n)), where n = rmsnorm(x). Each node has its result's name, and
/// the weights are gamma, w_gate, w_up and w_down.
Graph gated_mlp();

}  // namespace ck::test
