// A row-major matrix as a factor of c[i,j] = the sum over k of left[i,k] * right[j,k], and how to
// read it for packing.
#pragma once

#include "simd/kernels.hpp"
#include "simd/sweep.hpp"
#include "simd/training/widen.hpp"

namespace ck::simd {

/// Factors are packed in bands of this many stored rows, and padded with zeros to whole bands both ways.
inline constexpr int64_t band_rows = 32;

struct Factor {
  /// Of any floating-point or quantised dtype.
  const void* data;
  ck_dtype dtype;
  /// The extents of i or j, and of k.
  int64_t size;
  int64_t depth;
  /// From one stored row to the next, in elements.
  int64_t stride;
  /// It is stored as [k, i].
  bool transposed = false;
  /// The columns of each stored row that come before it, as it may start within a quantised block.
  int64_t skipped = 0;

  int64_t stored_rows() const { return transposed ? depth : size; }
  int64_t stored_columns() const { return transposed ? size : depth; }
  int64_t bands() const { return ceil_div(stored_rows(), band_rows); }
  int64_t padded_size() const { return round_up(size, band_rows); }
  int64_t padded_depth() const { return round_up(depth, band_rows); }
  /// The same memory, summed along its other axis.
  Factor flipped() const { return {data, dtype, depth, size, stride, !transposed, skipped}; }
  const std::byte* stored_row(int64_t index) const {
    return static_cast<const std::byte*>(data) + index * bytes_of_elements(dtype, stride);
  }
  /// `count` of its i or j from `first` on, and `steps` of its k from `k` on. Of a quantised factor, the
  /// stored columns must be whole runs.
  Factor part(int64_t first, int64_t count, int64_t k, int64_t steps) const {
    return {stored_row(transposed ? k : first), dtype, count, steps, stride, transposed,
            skipped + (transposed ? first : k)};
  }
  /// Some stored columns of every row.
  Factor stored_part(int64_t first, int64_t count) const {
    return transposed ? part(first, count, 0, depth) : part(0, size, first, count);
  }
};

/// Starts to fetch into L2 those of these stored rows that there are.
inline void prefetch_rows(const Factor& factor, int64_t first, int64_t count) {
  const int64_t start = bytes_of_elements(factor.dtype, factor.skipped);
  const int64_t end = bytes_of_elements(factor.dtype, factor.skipped + factor.stored_columns());
  const int64_t stride = bytes_of_elements(factor.dtype, factor.stride);
  for (int64_t r = first; r < std::min(first + count, factor.stored_rows()); ++r) {
    const std::byte* const stored = static_cast<const std::byte*>(factor.data) + r * stride;
    for (int64_t at = start; at < end + 63; at += 64) __builtin_prefetch(stored + at, 0, 2);
  }
}

/// `count` rows of a matrix from `first` on, summed along the rows.
inline Factor rows_of(const ck_tensor* matrix, int64_t first, int64_t count) {
  const int64_t width = columns(matrix);
  return Factor{matrix->data, matrix->dtype, first + count, width, width}.part(first, count, 0, width);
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
    return static_cast<const Element*>(factor.data) + (first_row + r) * factor.stride + factor.skipped;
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
  // `piece` holds the stored rows from `top` on, and the columns from `start` on.
  const auto walk = [&]<class Element>(Element /*type*/, const Factor piece, int64_t top, int64_t start) {
    for (int64_t column = 0; column < round_up(piece.depth, band_rows); column += lanes) {
      for (int64_t r = 0; r < rows_at_once; r += lanes) {
        Square square;
        load_square<Element>(piece, r, column, square);
        if (factor.transposed == (Lanes == Along::depth)) transpose(square);
        visit(factor.transposed ? start + column : top + r, factor.transposed ? top + r : start + column,
              square);
      }
    }
  };
  // Other dtypes than fp32 and bf16 are widened a block at a time.
  constexpr int64_t block = 256;
  alignas(64) float widened[rows_at_once][block + 16];
  const bool widens = factor.dtype != CK_FP32 && factor.dtype != CK_BF16;
  const int64_t width = factor.stored_columns();
  for (int64_t top = band * band_rows; top < (band + 1) * band_rows; top += rows_at_once) {
    const int64_t rows = std::clamp<int64_t>(factor.stored_rows() - top, 0, rows_at_once);
    for (int64_t start = 0; start < width; start += widens ? block : width) {
      Factor piece{factor.stored_row(rows > 0 ? top : 0),
                   factor.dtype,
                   rows,
                   width,
                   factor.stride,
                   false,
                   factor.skipped};
      if (widens) {
        piece = {widened, CK_FP32, rows, std::min(block, width - start), block + 16};
        // The rows are far apart, and would otherwise come from memory one after the other.
        prefetch_rows(factor.stored_part(start, piece.depth), top + rows_at_once, rows_at_once);
        for (int64_t r = 0; r < rows; ++r)
          widen_row(factor.dtype, factor.stored_row(top + r), factor.skipped + start, piece.depth,
                    widened[r]);
      }
      piece.dtype == CK_BF16 ? walk(Bf16{}, piece, top, start) : walk(0.0F, piece, top, start);
    }
  }
}

/// A factor, and where its packed copy is.
struct Packed {
  Factor factor;
  std::byte* data;
};

}  // namespace ck::simd
