#pragma once

#include <deque>
#include <functional>
#include <span>

#include "ops/abi_node.hpp"
#include "runtime/executor.hpp"

namespace ck {

/// A plan bound to memory: fill its inputs, run it, and read its outputs.
class Program {
 public:
  /// The address of a weight or state buffer in a layout.
  using FindResident = std::function<std::byte*(const Operand&, const ck_layout*)>;

  Program(Plan plan, const FindResident& find_resident, Workers& workers);

  const Plan& plan() const { return plan_; }
  /// The memory of an input or output. Empty if the plan has no such buffer.
  std::span<std::byte> buffer(std::string_view name) const;
  /// Fails, before any kernel runs, on an index that is out of range.
  void run() { run(0, plan_.nodes.size()); }
  /// Runs a part of the nodes. The parts must come in order, from the first.
  void run(size_t first_node, size_t end_node);
  std::vector<double> node_seconds() const { return executor_.node_seconds(); }

 private:
  struct IndexCheck {
    std::span<const int32_t> indices;
    int64_t limit;
    const std::string* buffer;
    const Node* node;
  };

  std::vector<const ck_node*> bind(const FindResident& find_resident);
  void check_indices() const;

  Plan plan_;
  Pages activations_;
  std::deque<AbiNode> nodes_;
  std::vector<IndexCheck> index_checks_;
  Executor executor_;
};

/// Bytes as an array of the type that they hold.
template <class T>
std::span<T> as_span(std::span<std::byte> bytes) {
  return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
}

}  // namespace ck
