#include "autodiff/dropout.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/graph_editor.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

/// Puts a new buffer between the node and its argument. Returns the node that joins the two.
Node dropout_at(Node& node, const ArgSpec& arg, ByName<Value> attrs, GraphEditor& editor) {
  std::string& bound = std::ranges::find(node.bindings, arg.name, &Binding::arg)->buffer;
  const std::string outer = bound;
  const bool is_output = arg.direction == Direction::out;
  bound = editor.add_like(outer, outer + (is_output ? ".whole" : ".dropped"));
  return {node.name + ".dropout",
          node.layer,
          "dropout",
          {{"input", is_output ? bound : outer},
           {"keys", dropout_keys_input},
           {"out", is_output ? outer : bound}},
          std::move(attrs)};
}

}  // namespace

void add_dropout(Graph& graph, std::span<const DropoutSite> sites, const OpRegistry& ops) {
  if (sites.empty()) return;
  std::multimap<std::string_view, int64_t> by_node;
  for (int64_t salt = 0; salt < std::ssize(sites); ++salt) by_node.emplace(sites[salt].node, salt);
  GraphEditor editor(graph);
  editor.add_as_named(
      {.name = dropout_keys_input, .role = Role::input, .dtype = DType::int32, .shape = {{names::tokens}}});
  for (Node& node : std::exchange(graph.nodes, {})) {
    std::vector<Node> after;
    for (auto [entry, end] = by_node.equal_range(node.name); entry != end; ++entry) {
      const DropoutSite& site = sites[entry->second];
      ByName<Value> attrs{{"rate", site.rate}, {"salt", entry->second}};
      if (site.arg.empty()) {
        node.attrs.merge(attrs);
        node.bindings.push_back({"keys", dropout_keys_input});
        continue;
      }
      if (node.bound(site.arg).empty())
        fail("node '{}' has no '{}' to apply dropout to", node.name, site.arg);
      const ArgSpec& arg = *ops.at(node.op).find_arg(site.arg);
      Node dropout = dropout_at(node, arg, std::move(attrs), editor);
      if (arg.direction == Direction::out) {
        after.push_back(std::move(dropout));
      } else {
        editor.append(std::move(dropout));
      }
    }
    graph.nodes.push_back(std::move(node));
    for (Node& dropout : after) editor.append(std::move(dropout));
  }
}

}  // namespace ck
