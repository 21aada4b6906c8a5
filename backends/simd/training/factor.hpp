// A row-major matrix as a factor of c[i,j] = the sum over k of left[i,k] * right[j,k], and how to
// read it for packing.
#pragma once

#include "simd/kernels.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {

/// Factors are packed in bands of this many stored rows, and padded with zeros to whole bands both ways.
inline constexpr int64_t band_rows = 32;

struct Factor {
  /// fp32 or bf16.
  const void* data;
  ck_dtype dtype;
  /// The extents of i or j, and of k.
  int64_t size;
  int64_t depth;
  /// From one stored row to the next, in elements.
  int64_t stride;
  /// It is stored as [k, i].
  bool transposed = false;

  int64_t stored_rows() const { return transposed ? depth : size; }
  int64_t stored_columns() const { return transposed ? size : depth; }
  int64_t bands() const { return ceil_div(stored_rows(), band_rows); }
  int64_t padded_size() const { return round_up(size, band_rows); }
  int64_t padded_depth() const { return round_up(depth, band_rows); }
  /// The same memory, summed along its other axis.
  Factor flipped() const { return {data, dtype, depth, size, stride, !transposed}; }
};

/// `count` rows of a matrix from `first` on, summed along the rows.
inline Factor rows_of(const ck_tensor* matrix, int64_t first, int64_t count) {
  const int64_t width = columns(matrix);
  const void* data =
      matrix->dtype == CK_FP32 ? static_cast<void*>(row(matrix, first)) : row<Bf16>(matrix, first);
  return {data, matrix->dtype, count, width, width};
}
inline Factor rows_of(const ck_tensor* matrix) { return rows_of(matrix, 0, matrix->shape[0]); }

/// Which index runs along the lanes of a vector.
enum class Along { depth, size };
using Square = Vec[lanes];

template <class Element>
[[gnu::always_inline]] inline void load_square(const Factor& factor, int64_t first_row, int64_t first_column,
                                               Square& square) {
  const int64_t rows = factor.stored_rows() - first_row;
  const int64_t count = std::min<int64_t>(lanes, factor.stored_columns() - first_column);
  const auto stored = [&](int r) {
    return static_cast<const Element*>(factor.data) + (first_row + r) * factor.stride;
  };
  if (rows >= lanes && count == lanes) {
    unrolled<lanes>([&](int r) { square[r] = WholeVector{first_column}.load(stored(r)); });
    return;
  }
  float edge[lanes][lanes] = {};
  for (int r = 0; r < std::min<int64_t>(rows, lanes) && count > 0; ++r)
    store(edge[r], PartVector{first_column, static_cast<int>(count)}.load(stored(r)));
  unrolled<lanes>([&](int r) { square[r] = load(edge[r]); });
}

/// Calls `visit(i, k, square)` over one band, padding included. The square starts at that element.
template <Along Lanes>
[[gnu::flatten]] void for_each_square(const Factor factor, int64_t band, const auto visit) {
  // Two squares at a time, so that a transposed band fills whole cache lines.
  constexpr int64_t rows_at_once = 2 * lanes;
  const auto walk = [&]<class Element>(Element /*type*/) {
    for (int64_t first = band * band_rows; first < (band + 1) * band_rows; first += rows_at_once) {
      for (int64_t column = 0; column < round_up(factor.stored_columns(), band_rows); column += lanes) {
        for (int64_t r = first; r < first + rows_at_once; r += lanes) {
          Square square;
          load_square<Element>(factor, r, column, square);
          if (factor.transposed == (Lanes == Along::depth)) transpose(square);
          visit(factor.transposed ? column : r, factor.transposed ? r : column, square);
        }
      }
    }
  };
  if (factor.dtype == CK_BF16) return walk(Bf16{});
  walk(0.0F);
}

/// A factor, and where its packed copy is.
struct Packed {
  Factor factor;
  std::byte* data;
};

}  // namespace ck::simd
