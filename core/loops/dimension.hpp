// The Dimension IR: a tensor operation as a list of loops, outermost first.
#pragma once

#include <cstdint>
#include <limits>

namespace ck::loops {

/// m is in the first input and the output, n in the second input and the output, k in both inputs
/// and summed over, and c in all three.
enum class DimType { c, m, n, k };

/// A seq loop is a plain one, shared loops are dealt out among threads, and prim loops run inside a kernel.
enum class ExecType { undefined, seq, shared, prim };

struct Dimension {
  DimType type = DimType::m;
  ExecType exec_type = ExecType::undefined;
  int64_t size = 0;
  /// In elements. 0 where the tensor lacks this dimension.
  int64_t stride_in0 = 0;
  int64_t stride_in1 = 0;
  int64_t stride_out = 0;

  /// A kernel takes this dimension in whole tiles, but for the last, and `max_size` at most.
  int64_t tile = 1;
  int64_t max_size = std::numeric_limits<int64_t>::max();

  /// Which loop of the operation this is a part of, and how far along it one iteration goes.
  /// The parts of a loop may together reach past its end: the last block is then a remainder.
  int origin = 0;
  int64_t step = 1;

  bool operator==(const Dimension&) const = default;
};

}  // namespace ck::loops
