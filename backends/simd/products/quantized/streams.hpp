#pragma once

#include <algorithm>

#include "simd/products/quantized/linear.hpp"

namespace ck::simd {

/// The panels that are multiplied at one time. Panels are short, so each stream has its own stretch of them:
/// memory serves streams that lie far apart nearly twice as fast as streams within the same pages.
template <int Panels>
class PanelStreams {
 public:
  static int64_t stretch(const QuantizedProduct& product) { return ceil_div(product.panels, Panels); }

  /// Takes panel `index` of each stretch. A stream that has run out repeats the last panel.
  [[gnu::always_inline]] PanelStreams(const QuantizedProduct& product, int64_t index) {
#pragma GCC unroll 8
    for (int i = 0; i < Panels; ++i) {
      panels_[i] = std::min(index + i * stretch(product), product.panels - 1);
      blocks_[i] = product.b + panels_[i] * product.b_stride;
    }
  }

  const std::byte* block(int panel) const { return blocks_[panel]; }

  /// Calls `body(run in its block, run in the row)` along the panels. The hardware fetches such streams
  /// ahead by itself, and prefetch instructions only slow it.
  [[gnu::always_inline]] void for_each_run(int64_t runs, int block_runs, int64_t block_bytes,
                                           const auto& body) {
    for (int64_t first = 0; first < runs; first += block_runs) {
      for (int run = 0; run < block_runs; ++run) body(run, first + run);
#pragma GCC unroll 8
      for (const std::byte*& block : blocks_) block += block_bytes;
    }
  }

  [[gnu::always_inline]] void store_row(float* row, const Vec (&sums)[Panels]) const {
#pragma GCC unroll 8
    for (int i = 0; i < Panels; ++i) store(row + panels_[i] * lanes, sums[i]);
  }

 private:
  int64_t panels_[Panels];
  const std::byte* blocks_[Panels];
};

/// Calls `multiply.operator()<Rows, Panels>()` with the one tile that holds the product's rows, at most 4.
template <int TilePanels>
void with_tile_for_few_rows(const QuantizedProduct& product, const auto& multiply) {
  switch (product.rows) {
    case 1:
      // Calls come in multiples of `least_streams` panels, and more streams must not repeat any.
      if (product.panels % streams == 0) return multiply.template operator()<1, streams>();
      return multiply.template operator()<1, least_streams>();
    case 2:
      return multiply.template operator()<2, least_streams>();
    case 3:
      return multiply.template operator()<3, TilePanels>();
    default:
      return multiply.template operator()<4, TilePanels>();
  }
}

}  // namespace ck::simd
