#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "ir/graph.hpp"

namespace ck {

/// Whether a `linear` node applies an activation function.
bool activates(const Node& linear, const Graph& graph);

/// Adds buffers and nodes to a graph, under names that are free.
class GraphEditor {
 public:
  explicit GraphEditor(Graph& graph);

  /// Valid until a buffer is added.
  Buffer& buffer(const std::string& name) { return graph_.buffers[places_.at(name)]; }
  /// The name of the buffer that owns the memory.
  std::string storage(const std::string& name);

  /// Returns the name that it got.
  std::string add(Buffer buffer);
  /// For a name that users rely on. Fails if it is taken.
  void add_as_named(Buffer buffer);
  /// An activation of another buffer's shape.
  std::string add_like(const std::string& model, std::string name, DType dtype = DType::fp32);
  /// The same elements in another shape.
  std::string view(const std::string& name, std::vector<Axis> shape);
  /// An axis of a fixed extent.
  Axis fixed_axis(int64_t extent);

  /// Leaves out the bindings that name no buffer.
  void append(Node node);

 private:
  Graph& graph_;
  std::unordered_map<std::string, size_t> places_;
  std::unordered_set<std::string> node_names_;
  ByName<int> buffer_repeats_;
  ByName<int> node_repeats_;
};

/// Removes the buffers that no node binds, but for inputs.
void remove_unused_buffers(Graph& graph);

}  // namespace ck
