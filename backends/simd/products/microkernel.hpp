#pragma once

#include "simd/products/panels.hpp"

namespace ck::simd {

/// The rows of a register tile.
inline constexpr int tile_rows = 6;

/// How many panels a tile of `rows` rows takes at once. Fewer rows take more, which keeps the FMA
/// units busy and gives memory several streams to fetch.
constexpr int panels_at_once(int64_t rows) {
  if (rows == 1) return vector_registers / 2 - 4;
  int panels = 4;
  while (2 * panels * (rows + 1) + 2 > vector_registers) panels /= 2;
  return panels;
}

inline constexpr int64_t usual_fetch_ahead = 512;

/// c[rows, panels * panel_width] (+)= a[rows, depth] * b, where b is in panels.
struct Product {
  /// At most tile_rows.
  int64_t rows;
  int64_t panels;
  int64_t depth;
  const float* a;
  int64_t a_stride;
  ck_dtype b_dtype;
  const std::byte* b;
  /// In bytes, from one panel to the next.
  int64_t b_stride;
  float* c;
  int64_t c_stride;
  bool accumulate;
  /// `a` is stored as [depth, rows]. Only with an fp32 `b`.
  bool a_transposed = false;
  /// With each line of b, a tile of fewer than tile_rows rows prefetches the one this many bytes on.
  int64_t fetch_ahead = usual_fetch_ahead;
};

/// Each element is one chain of FMAs in the order of depth, whatever the shape of the product.
void multiply(const Product& product);

/// For operands that are no panels and plain rows. b is fp32, and a is not transposed.
struct Strides {
  /// In bytes, from one line of a panel to the next.
  int64_t b_line;
  /// A batch-reduce product: each row of a is `runs` runs of `depth` elements, `a_run` apart.
  int64_t runs;
  int64_t a_run;
};

void multiply(const Product& product, const Strides& strides);

}  // namespace ck::simd
