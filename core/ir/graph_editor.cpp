#include "ir/graph_editor.hpp"

#include "support/error.hpp"

namespace ck {
namespace {

// `repeats` spares trying the same numbers again, for a name that is wanted thousands of times.
std::string free_name(const std::string& wanted, ByName<int>& repeats, const auto& is_taken) {
  std::string name = wanted;
  while (is_taken(name)) name = fmt::format("{}.{}", wanted, ++repeats[wanted] + 1);
  return name;
}

}  // namespace

bool activates(const Node& linear, const Graph& graph) {
  const auto function = linear.attrs.find("activation");
  if (function == linear.attrs.end()) return false;
  const Value& value = graph.resolve(function->second);
  const auto* name = std::get_if<std::string>(&value);
  return name == nullptr || *name != "none";
}

GraphEditor::GraphEditor(Graph& graph) : graph_(graph) {
  for (size_t i = 0; i < graph.buffers.size(); ++i) places_[graph.buffers[i].name] = i;
  for (const Node& node : graph.nodes) node_names_.insert(node.name);
}

std::string GraphEditor::storage(const std::string& name) {
  return buffer(name).alias_of.empty() ? name : buffer(name).alias_of;
}

std::string GraphEditor::add(Buffer buffer) {
  buffer.name = free_name(buffer.name, buffer_repeats_,
                          [this](const std::string& name) { return places_.contains(name); });
  places_[buffer.name] = graph_.buffers.size();
  return graph_.buffers.emplace_back(std::move(buffer)).name;
}

void GraphEditor::add_as_named(Buffer buffer) {
  if (places_.contains(buffer.name))
    fail("the backward graph needs the name '{}', which is taken", buffer.name);
  add(std::move(buffer));
}

std::string GraphEditor::add_like(const std::string& model, std::string name, DType dtype) {
  return add(
      {.name = std::move(name), .layer = buffer(model).layer, .dtype = dtype, .shape = buffer(model).shape});
}

std::string GraphEditor::view(const std::string& name, std::vector<Axis> shape) {
  const Buffer& owner = buffer(storage(name));
  if (owner.shape == shape) return owner.name;
  return add({.name = owner.name + ".view",
              .layer = owner.layer,
              .role = owner.role == Role::grad ? Role::grad : Role::activation,
              .dtype = owner.dtype,
              .shape = std::move(shape),
              .alias_of = owner.name});
}

Axis GraphEditor::fixed_axis(int64_t extent) {
  const auto is_not_one = [this](const std::string& name) {
    return graph_.dimensions.emplace(name, 1).first->second != 1;
  };
  ByName<int> repeats;
  return {free_name("one", repeats, is_not_one), extent};
}

void GraphEditor::append(Node node) {
  std::erase_if(node.bindings, [](const Binding& binding) { return binding.buffer.empty(); });
  node.name = free_name(node.name, node_repeats_,
                        [this](const std::string& name) { return node_names_.contains(name); });
  node_names_.insert(node.name);
  graph_.nodes.push_back(std::move(node));
}

void remove_unused_buffers(Graph& graph) {
  std::unordered_set<std::string> used;
  for (const Node& node : graph.nodes) {
    for (const Binding& binding : node.bindings) used.insert(binding.buffer);
  }
  for (const Buffer& buffer : graph.buffers) {
    if (used.contains(buffer.name)) used.insert(buffer.alias_of);
  }
  std::erase_if(graph.buffers, [&](const Buffer& buffer) {
    return buffer.role != Role::input && !used.contains(buffer.name);
  });
}

}  // namespace ck
