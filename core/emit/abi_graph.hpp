#pragma once

#include <deque>
#include <vector>

#include <ckernel/emitter.h>

#include "emit/weights_file.hpp"
#include "ops/abi_node.hpp"

namespace ck {

/// A lowered graph as an emitter sees it. It points into the graph and the registry, which must outlive it.
class AbiGraph {
 public:
  AbiGraph(const char* name, const Graph& graph, const OpRegistry& ops, const WeightsFile& weights);
  AbiGraph(const AbiGraph&) = delete;
  AbiGraph& operator=(const AbiGraph&) = delete;

  const ck_emit_graph* get() const { return &graph_; }

 private:
  /// Structs that stay where they are, and the array of pointers by which the ABI lists them.
  template <class Struct>
  struct List {
    void add(const Struct& item) { pointers.push_back(&items.emplace_back(item)); }

    std::deque<Struct> items;
    std::vector<const Struct*> pointers;
  };

  struct NodeParts {
    explicit NodeParts(OpInstance instance) : op(std::move(instance)), abi(op) {}

    OpInstance op;
    AbiNode abi;
    List<ck_emit_arg> args;
    List<ck_emit_attr> attrs;
  };

  void add_buffer(const Buffer& buffer, Shape shape, const WeightsFile& weights);
  void add_node(const Node& node, OpInstance instance);

  ByName<size_t> buffer_numbers_;
  std::deque<Operand> operands_;
  std::deque<ck_tensor> tensors_;
  std::deque<NodeParts> parts_;
  List<ck_emit_buffer> buffers_;
  List<ck_emit_node> nodes_;
  ck_emit_graph graph_{};
};

}  // namespace ck
