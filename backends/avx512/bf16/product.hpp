#pragma once

#include "bf16/operands.hpp"

namespace ck::avx512 {

/// The most rows of a register tile.
inline constexpr int pair_tile_rows = 6;
/// The panels that a tile of that many rows takes at once.
inline constexpr int pair_tile_panels = 2;

/// c[rows, panels * panel_width] (+)= a[rows, depth] * b. Strides are in elements.
struct PairProduct {
  /// At most pair_tile_rows.
  int64_t rows;
  int64_t panels;
  /// In whole steps.
  int64_t depth;
  const uint16_t* a;
  /// From one step of its strip to the next.
  int64_t a_step;
  const uint16_t* b;
  /// From one panel to the next.
  int64_t b_stride;
  float* c;
  int64_t c_stride;
  bool accumulate;
};

/// Each element is one chain in the order of depth, whatever the shape of the product.
void multiply_pairs(const PairProduct& product);

}  // namespace ck::avx512
