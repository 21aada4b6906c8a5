// What an op's fusion rules work with, and the loop that applies them.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ops/registry.hpp"

namespace ck {

/// `node` takes the place of the first of `parts`, and the others go.
struct Fusion {
  Node node;
  std::vector<const Node*> parts;
};

/// Who writes and who reads each buffer of a validated graph.
class Dataflow {
 public:
  Dataflow(const Graph& graph, const OpRegistry& ops);

  /// The node whose result goes to `arg` of `reader` and nowhere else, if it can move down to `reader`.
  const Node* private_source(const Node& reader, std::string_view arg) const;
  /// A node is listed once for each argument through which it reads the buffer.
  const std::vector<const Node*>& readers(std::string_view name) const;
  bool is_weight_or_absent(std::string_view name) const;

  const Graph& graph() const { return graph_; }
  const BufferIndex& buffers() const { return buffers_; }

 private:
  const Graph& graph_;
  BufferIndex buffers_;
  std::unordered_map<std::string, const Node*> writers_;
  std::unordered_map<std::string, std::vector<const Node*>> readers_;
};

/// Pairs of an argument and a buffer. Those that name no buffer are left out.
using BindingList = std::initializer_list<std::pair<const char*, std::string_view>>;

std::vector<Binding> bindings_of(BindingList bindings);
/// A node that is marked as fused, with the name, layer and attributes of `like`.
Node fused_node(const Node& like, const char* op, BindingList bindings);

/// Makes the fusions that the ops' rules of this stage find, as far as `accept` agrees.
void apply_fusions(FusionStage stage, Graph& graph, const OpRegistry& ops,
                   const std::function<bool(const Fusion&, const Dataflow&)>& accept);

}  // namespace ck
