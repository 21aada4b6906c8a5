// The block that the prim loops of a tensor operation span, seen as a batch of dense fp32 matrices.
#pragma once

#include <bitset>
#include <optional>

#include "sdk/nest.hpp"
#include "simd/products/panels.hpp"
#include "simd/tensors/strided_copy.hpp"

namespace ck::simd {

/// What a loop is to the matrices: sums[row, column] = left[row, depth] * right[depth, column].
enum Part { batch_part, row_part, column_part, depth_part, part_count };

/// A dense arrangement: for each of the batch, lines of the `inner` part for each index of the `outer`.
struct Dense {
  Part outer;
  Part inner;
  /// The elements from one line to the next, from one matrix to the next, and in all.
  int64_t line;
  int64_t matrix;
  int64_t size;
  /// The elements from one panel's width of a line to the next.
  int64_t panel = panel_width;
};

/// The rows of the left matrix where they lie in their tensor. Each is `runs` runs of contiguous elements.
struct RowsInPlace {
  int64_t stride;
  int64_t runs;
  int64_t run_stride;
};

/// A bit for each loop of the nest.
using LoopSet = std::bitset<CK_NEST_MAX_LOOPS>;

class Block {
 public:
  /// The block at the nest's present point. `parts` has the part of each type of loop.
  Block(const Nest& nest, const std::array<Part, 4>& parts);

  int64_t extent(Part part) const { return extents_[part]; }
  /// The loops of a matrix that are cut short in this block.
  LoopSet remainders(const Dense& dense) const {
    return remainders_[batch_part] | remainders_[dense.outer] | remainders_[dense.inner];
  }
  /// With `padded`, lines are whole panels, and fall into different sets of a cache.
  Dense dense(Part outer, Part inner, bool padded) const;
  /// The right matrix: in panels if those divide its innermost loop, and else in padded lines.
  Dense right_matrix() const;

  /// `tensor` is where the block begins in argument `arg`.
  void pack(int arg, Place tensor, const Dense& dense, float* packed) const;
  void unpack(float* packed, const Dense& dense, Place out) const;
  /// From in0 to out.
  void copy(Place in0, Place out) const;

  /// Empty unless the block is a single matrix that the microkernel can read as it is.
  std::optional<RowsInPlace> rows_in_place(int arg) const;
  /// Empty unless the block is a single matrix in `out`, with contiguous rows of whole panels.
  std::optional<Dense> out_in_place() const;

 private:
  struct Axis {
    Part part;
    int64_t size;
    /// The product of the sizes of the later axes of its part.
    int64_t step;
    const int64_t* strides;
  };

  std::span<const Axis> axes() const { return {axes_.data(), count_}; }
  /// The stride at which the part's indices lie in an argument, or -1 if they have none.
  int64_t even_stride(Part part, int arg) const;
  int64_t dense_stride(const Axis& axis, const Dense& dense) const;

  std::array<Axis, CK_NEST_MAX_LOOPS> axes_;
  size_t count_ = 0;
  std::array<int64_t, part_count> extents_{1, 1, 1, 1};
  std::array<LoopSet, part_count> remainders_;
};

}  // namespace ck::simd
