#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ckernel/backend.h>

#include "ir/graph.hpp"

namespace ck {

class Differentiation;
struct OpInstance;

enum class Direction { in, out, state };

struct ArgSpec {
  std::string name;
  Direction direction = Direction::in;
  /// One letter for each axis. Axes with the same letter have the same extent throughout the op.
  std::string axes;
  ck_dtype_set dtypes = bit(DType::fp32);
  bool optional = false;
  /// For an argument of indices: the axis that they index. The runtime checks them against it.
  char indexes = 0;
  /// For state: the fp32 argument whose values it keeps. The runtime widens it if they are beyond its range.
  std::optional<size_t> stores;
};

enum class AttrType { integer, real, choice, list };

struct AttrSpec {
  std::string name;
  AttrType type = AttrType::real;
  /// Without a default the attribute is required.
  std::optional<Value> fallback;
  std::vector<std::string> choices;
  /// A value for conformance cases to try.
  std::optional<Value> sample;
};

/// The one definition of an op. Arguments, attributes and loops are in the order of <ckernel/ops.h>.
struct OpSpec {
  std::string name;
  std::vector<ArgSpec> args;
  std::vector<AttrSpec> attrs;
  /// The axes along which calls are independent, outermost first.
  std::string loops;
  /// Checks what letters alone cannot say, and gives extents to any letters that no argument has.
  void (*refine)(OpInstance& op) = nullptr;
  /// Floating-point operations. Without it, one for each element written.
  double (*flops)(const OpInstance& op) = nullptr;
  /// Bytes read and written. Without it, every argument counts whole.
  double (*bytes)(const OpInstance& op) = nullptr;
  /// Emits the nodes that compute the gradients of its inputs. Without it, the op cannot be trained through.
  void (*gradient)(Differentiation& node) = nullptr;
  /// The callbacks of an op that a backend defines.
  decltype(ck_op::check) check = nullptr;
  decltype(ck_op::reference) reference = nullptr;
};

}  // namespace ck
