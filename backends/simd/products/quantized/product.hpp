// Quantised products on vectors. Each weight is read once for a strip of rows, from one of several streams.
//
//   up to 4 rows                              more rows
//   for each tile of panels                   for each tile of panels
//     for each run                              for each run
//       unpack, dot, add to registers             first tile of rows: unpack and keep, dot, add to memory
//                                                 other tiles, then odd rows: dot, add to memory
//
// Either way an output is summed in the order of its runs, so both give the same bits.
#pragma once

#include "simd/products/quantized/run_tile.hpp"

namespace ck::simd {

/// The panels that are multiplied at one time. Panels are short, so each stream has its own stretch of them:
/// memory serves streams that lie far apart nearly twice as fast as streams within the same pages.
template <ck_dtype Dtype, int Panels>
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
  [[gnu::always_inline]] void for_each_run(int64_t runs, const auto& body) {
    using Block = Format<Dtype>;
    for (int64_t first = 0; first < runs; first += Block::runs) {
      for (int run = 0; run < Block::runs; ++run) body(run, first + run);
#pragma GCC unroll 8
      for (const std::byte*& block : blocks_) block += Block::block_bytes;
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

// One tile holds all the rows, so weights are unpacked in registers and the sums stay there too.
template <template <int> class Dot, ck_dtype Dtype, int Rows, int Panels>
[[gnu::flatten, gnu::noinline]] void multiply_few_rows(const QuantizedProduct product) {
  using Run = RunTile<Dot, Dtype, Rows, Panels>;
  using Streams = PanelStreams<Dtype, Panels>;
  for (int64_t index = 0; index < Streams::stretch(product); ++index) {
    Streams panels(product, index);
    Vec sums[Rows][Panels] = {};
    panels.for_each_run(product.runs, [&](int run, int64_t run_in_row) __attribute__((always_inline)) {
      Run::add(
          sums, product, run_in_row * Rows,
          [&](int panel, int step)
              __attribute__((always_inline)) { return Run::weights(panels.block(panel), run, step); },
          [&](int panel)
              __attribute__((always_inline)) { return unpack_scales<Dtype>(panels.block(panel), run); });
    });
#pragma GCC unroll 4
    for (int r = 0; r < Rows; ++r) panels.store_row(product.c + r * product.c_stride, sums[r]);
  }
}

// The first tile of rows keeps the weights that it unpacks, and the others pass over them.
template <template <int> class Dot, ck_dtype Dtype>
[[gnu::flatten, gnu::noinline]] void multiply_strip(const QuantizedProduct product) {
  using Run = RunTile<Dot, Dtype, integer_tile_rows, integer_tile_panels>;
  using OddRow = RunTile<Dot, Dtype, 1, integer_tile_panels>;
  using Streams = PanelStreams<Dtype, integer_tile_panels>;
  Vec sums[strip_rows][integer_tile_panels];
  for (int64_t index = 0; index < Streams::stretch(product); ++index) {
    Streams panels(product, index);
    std::memset(sums, 0, product.rows * sizeof sums[0]);
    panels.for_each_run(product.runs, [&](int run, int64_t run_in_row) __attribute__((always_inline)) {
      Words weights[integer_tile_panels][Run::steps];
      RunScales scales[integer_tile_panels];
      const int64_t first = run_in_row * product.rows;
      Run::add(
          sums, product, first,
          [&](int panel, int step) __attribute__((always_inline)) {
            return weights[panel][step] = Run::weights(panels.block(panel), run, step);
          },
          [&](int panel) __attribute__((always_inline)) {
            return scales[panel] = unpack_scales<Dtype>(panels.block(panel), run);
          });
      const auto weights_at = [&](int panel, int step) __attribute__((always_inline)) {
        Words loaded = weights[panel][step];
        pin(loaded);
        return loaded;
      };
      const auto scales_at = [&](int panel) __attribute__((always_inline)) { return scales[panel]; };
      int64_t r = integer_tile_rows;
      for (; r + integer_tile_rows <= product.rows; r += integer_tile_rows)
        Run::add(sums + r, product, first + r, weights_at, scales_at);
      for (; r < product.rows; ++r) OddRow::add(sums + r, product, first + r, weights_at, scales_at);
    });
    for (int64_t r = 0; r < product.rows; ++r) panels.store_row(product.c + r * product.c_stride, sums[r]);
  }
}

template <template <int> class Dot, ck_dtype Dtype>
void multiply_rows_of(const QuantizedProduct& product) {
  static_assert(integer_tile_rows == 4);
  switch (product.rows) {
    case 1:
      // Calls come in multiples of `least_streams` panels, and more streams must not repeat any.
      if (product.panels % streams == 0) return multiply_few_rows<Dot, Dtype, 1, streams>(product);
      return multiply_few_rows<Dot, Dtype, 1, least_streams>(product);
    case 2:
      return multiply_few_rows<Dot, Dtype, 2, least_streams>(product);
    case 3:
      return multiply_few_rows<Dot, Dtype, 3, integer_tile_panels>(product);
    case 4:
      return multiply_few_rows<Dot, Dtype, 4, integer_tile_panels>(product);
    default:
      return multiply_strip<Dot, Dtype>(product);
  }
}

template <template <int> class Dot>
void multiply_on_vectors(const QuantizedProduct& product) {
  with_quantized(product.b_dtype, [&]<ck_dtype Dtype>() { multiply_rows_of<Dot, Dtype>(product); });
}

}  // namespace ck::simd
