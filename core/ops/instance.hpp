#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ops/registry.hpp"

namespace ck {

struct Operand {
  /// The buffer that owns the memory, and its role.
  std::string buffer;
  Role role = Role::activation;
  DType dtype = DType::fp32;
  Shape shape;
  /// A weight of a backward graph is used both ways round, and may change between steps.
  bool in_training = false;

  bool is_constant() const { return role == Role::weight && !in_training; }
  int64_t bytes() const { return byte_size(dtype, element_count(shape)); }
};

/// An op applied to operands of known shape, checked against its spec.
struct OpInstance {
  const OpSpec* spec = nullptr;
  /// In the spec's order. Empty for an optional argument that is absent.
  std::vector<std::optional<Operand>> operands;
  /// In the spec's order, with defaults filled in. A choice is held as its number.
  std::vector<Value> attrs;
  /// The extent of each of the spec's letters.
  std::map<char, int64_t> extents;

  int64_t integer(size_t attr) const { return std::get<int64_t>(attrs.at(attr)); }
  double real(size_t attr) const { return std::get<double>(attrs.at(attr)); }
  bool has_default(size_t attr) const;
  bool has_state() const;
  /// For state that is kept by position: the argument whose indices say where in it each token goes.
  std::optional<size_t> slot_arg() const;
  Shape loop_extents() const;
  double flops() const;
  double bytes() const;

  /// Visits the operands that are present and have this direction.
  void for_each(Direction direction, const auto& visit) const {
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] && spec->args[i].direction == direction) visit(*operands[i]);
    }
  }
};

/// Fails with the argument or attribute, and the cause.
OpInstance instantiate(const OpSpec& spec, std::vector<std::optional<Operand>> operands,
                       const ByName<Value>& attrs);
/// The same for a node of a graph. The message names the node.
OpInstance instantiate(const Node& node, const Graph& graph, const BufferIndex& buffers,
                       const OpRegistry& ops);

}  // namespace ck
