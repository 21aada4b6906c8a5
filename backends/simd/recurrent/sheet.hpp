// Small row-major matrices in a workspace, and their products.
#pragma once

#include "simd/products/microkernel.hpp"
#include "simd/training/matrix_product.hpp"

namespace ck::simd {

/// It has room for whole panels of columns and whole vectors of rows. What lies there reaches no element.
struct Sheet {
  float* data = nullptr;
  int64_t stride = 0;

  static constexpr int64_t stride_for(int64_t columns) {
    // An odd number of cache lines spreads a panel over all sets of the cache.
    constexpr int64_t line = 64 / sizeof(float);
    return (ceil_div(round_up(columns, panel_width), line) | 1) * line;
  }
  static int64_t elements_for(int64_t rows, int64_t columns) {
    return round_up(rows, lanes) * stride_for(columns);
  }
  static Sheet take(Scratch& scratch, int64_t rows, int64_t columns) {
    return {scratch.take(elements_for(rows, columns)), stride_for(columns)};
  }

  float* operator[](int64_t index) const { return data + index * stride; }
  /// Its part from that element on. As the second factor of a product, or its result, the column must be 0.
  Sheet from(int64_t first_row, int64_t first_column = 0) const {
    return {(*this)[first_row] + first_column, stride};
  }
};

static_assert(Sheet::stride_for(24) >= 24, "a panel may be less than a cache line");

struct SheetSizes {
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

/// c (+)= a b
inline void multiply_sheets(Sheet c, Sheet a, Sheet b, SheetSizes sizes, bool accumulate = false) {
  const Strides strides{.b_line = b.stride * int64_t{sizeof(float)}, .runs = 1, .a_run = 0};
  for (int64_t first = 0, count = 0; first < sizes.rows; first += count) {
    count = ceil_div(sizes.rows - first, ceil_div(sizes.rows - first, tile_rows));
    multiply({.rows = count,
              .panels = ceil_div(sizes.columns, panel_width),
              .depth = sizes.depth,
              .a = a[first],
              .a_stride = a.stride,
              .b_dtype = CK_FP32,
              .b = reinterpret_cast<const std::byte*>(b.data),
              .b_stride = panel_width * int64_t{sizeof(float)},
              .c = c[first],
              .c_stride = c.stride,
              .accumulate = accumulate,
              .fetch_ahead = 0},
             strides);
  }
}

inline void add_product(Sheet c, Sheet a, Sheet b, SheetSizes sizes) {
  multiply_sheets(c, a, b, sizes, true);
}

/// `from` has these rows and columns. Returns `to`.
inline Sheet transpose_sheet(Sheet to, Sheet from, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; r += lanes) {
    for (int64_t c = 0; c < columns; c += lanes) {
      Vec block[lanes];
      unrolled<lanes>([&](int i) { block[i] = load(from[r + i] + c); });
      transpose(block);
      unrolled<lanes>([&](int i) { store(to[c + i] + r, block[i]); });
    }
  }
  return to;
}

}  // namespace ck::simd
