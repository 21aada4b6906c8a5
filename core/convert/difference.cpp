#include "convert/difference.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace ck {
namespace {

using Difference = std::optional<std::string>;

// RoPE's divisors are worked out from several numbers that have been rounded.
bool nearly_equal(double a, double b) { return std::abs(a - b) <= 1e-5 * std::abs(a); }

bool same_value(const Value& a, const Value& b) {
  const auto* first = std::get_if<std::vector<double>>(&a);
  const auto* second = std::get_if<std::vector<double>>(&b);
  if (first != nullptr && second != nullptr) return std::ranges::equal(*first, *second, nearly_equal);
  if (!std::holds_alternative<double>(a) && !std::holds_alternative<double>(b)) return a == b;
  return nearly_equal(as_number(a).value_or(NAN), as_number(b).value_or(NAN));
}

/// Resolved, and in one form where there are two ways to say the same.
ByName<Value> plain_attributes(const Graph& graph, const Node& node) {
  ByName<Value> attrs;
  for (const auto& [name, value] : node.attrs) attrs[name] = graph.resolve(value);
  if (node.op.ends_with("attention") && attrs.contains("head_dim"))
    attrs.try_emplace("scale", 1 / std::sqrt(as_number(attrs.at("head_dim")).value_or(1)));
  std::erase_if(attrs, [](const auto& entry) {
    const auto* list = std::get_if<std::vector<double>>(&entry.second);
    if (entry.first == "divisors" && list != nullptr)
      return std::ranges::count(*list, 1) == std::ssize(*list);
    return entry.first == "magnitude" && same_value(entry.second, 1.0);
  });
  return attrs;
}

std::string shown_attribute(const ByName<Value>& attrs, const std::string& name) {
  if (!attrs.contains(name)) return "none";
  const Value& value = attrs.at(name);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* list = std::get_if<std::vector<double>>(&value))
    return list->empty() ? "none" : fmt::format("{:.7g} to {:.7g}", list->front(), list->back());
  const bool* flag = std::get_if<bool>(&value);
  return flag != nullptr ? fmt::to_string(*flag) : fmt::format("{:.7g}", as_number(value).value_or(NAN));
}

Difference attribute_difference(const ByName<Value>& attrs, const ByName<Value>& others) {
  for (const ByName<Value>* side : {&attrs, &others}) {
    for (const auto& entry : *side) {
      const std::string& name = entry.first;
      if (attrs.contains(name) && others.contains(name) && same_value(attrs.at(name), others.at(name)))
        continue;
      return fmt::format("has {} {}, not {}", name, shown_attribute(attrs, name),
                         shown_attribute(others, name));
    }
  }
  return std::nullopt;
}

Difference binding_difference(const Node& node, const Node& other) {
  for (const Node* side : {&node, &other}) {
    for (const Binding& binding : side->bindings) {
      if (node.bound(binding.arg) == other.bound(binding.arg)) continue;
      return fmt::format("has '{}' for its {}, not '{}'", node.bound(binding.arg), binding.arg,
                         other.bound(binding.arg));
    }
  }
  return std::nullopt;
}

Difference node_difference(const Graph& graph, const Graph& other) {
  const auto [own, theirs] = std::ranges::mismatch(graph.nodes, other.nodes, {}, &Node::name, &Node::name);
  if (own != graph.nodes.end() && std::ranges::count(other.nodes, own->name, &Node::name) == 0)
    return fmt::format("it has a node '{}' of op {}", own->name, own->op);
  if (theirs != other.nodes.end()) return fmt::format("node '{}' is missing from its place", theirs->name);
  if (own != graph.nodes.end()) return fmt::format("node '{}' is there twice", own->name);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const Node& twin = other.nodes[i];
    Difference found = attribute_difference(plain_attributes(graph, node), plain_attributes(other, twin));
    if (!found) found = binding_difference(node, twin);
    if (node.condition != twin.condition || node.flags != twin.flags) found = "has a condition or flags";
    if (node.op != twin.op) found = fmt::format("has the op {}, not {}", node.op, twin.op);
    if (found) return fmt::format("node '{}' {}", node.name, *found);
  }
  return std::nullopt;
}

}  // namespace

Difference find_difference(const Graph& graph, const Graph& other) {
  if (Difference found = node_difference(graph, other)) return found;
  const BufferIndex buffers(graph);
  for (const Buffer& twin : other.buffers) {
    const Buffer* buffer = buffers.find(twin.name);
    if (buffer == nullptr || buffer->role != twin.role || buffer->alias_of != twin.alias_of ||
        buffer->condition != twin.condition)
      return fmt::format("buffer '{}' has another role, alias or condition", twin.name);
    if (twin.role != Role::weight || graph.shape_of(*buffer) == other.shape_of(twin)) continue;
    return fmt::format("weight '{}' has shape {}, not {}", twin.name, describe(graph.shape_of(*buffer)),
                       describe(other.shape_of(twin)));
  }
  return std::nullopt;
}

}  // namespace ck
