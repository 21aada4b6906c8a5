// Quantised products on vectors. Each weight is read once for a strip of rows, from one of several streams.
//
//   up to 4 rows                              more rows
//   for each tile of panels                   for each tile of panels
//     for each run                              for each run
//       unpack, dot, add to registers             first tile of rows: unpack and keep, dot, add to memory
//                                                 other tiles, then odd rows: dot, add to memory
//
// Either way an output is summed in the order of its runs, so both give the same bits. `Dots<dtype, few
// rows>` is the way to take integer dot products.
#pragma once

#include "simd/products/quantized/grids.hpp"
#include "simd/products/quantized/run_tile.hpp"
#include "simd/products/quantized/streams.hpp"

namespace ck::simd {

// One tile holds all the rows, so weights are unpacked in registers and the sums stay there too.
template <template <ck_dtype, bool> class Dots, ck_dtype Dtype, int Rows, int Panels>
[[gnu::flatten, gnu::noinline]] void multiply_few_rows(const QuantizedProduct product) {
  using Block = Format<Dtype>;
  using Dot = Dots<Dtype, true>;
  using Run = RunTile<Dot, Rows, Panels>;
  using Streams = PanelStreams<Panels>;
  for (int64_t index = 0; index < Streams::stretch(product); ++index) {
    Streams panels(product, index);
    Vec sums[Rows][Panels] = {};
    panels.for_each_run(
        product.runs, Block::runs, Block::block_bytes,
        [&](int run, int64_t run_in_row) __attribute__((always_inline)) {
          Run::add(
              sums, product, run_in_row * Rows,
              [&](int panel, int step)
                  __attribute__((always_inline)) { return Dot::weights(panels.block(panel), run, step); },
              [&](int panel)
                  __attribute__((always_inline)) { return unpack_scales<Dtype>(panels.block(panel), run); });
        });
#pragma GCC unroll 4
    for (int r = 0; r < Rows; ++r) panels.store_row(product.c + r * product.c_stride, sums[r]);
  }
}

/// Adds one run to the sums of the rows from `r` on, from weights that are unpacked already.
template <class Dot>
[[gnu::always_inline]] inline void add_unpacked(Vec (*sums)[Dot::tile_panels],
                                                const QuantizedProduct& product, int64_t run_in_row,
                                                int64_t r, const auto& weights_in_memory,
                                                const auto& scales_at) {
  const auto weights_at = [&](int panel, int step) __attribute__((always_inline)) {
    Words loaded = weights_in_memory(panel, step);
    pin(loaded);
    return loaded;
  };
  const int64_t first = run_in_row * product.rows;
  for (; r + Dot::tile_rows <= product.rows; r += Dot::tile_rows)
    RunTile<Dot, Dot::tile_rows, Dot::tile_panels>::add(sums + r, product, first + r, weights_at, scales_at);
  for (; r < product.rows; ++r)
    RunTile<Dot, 1, Dot::tile_panels>::add(sums + r, product, first + r, weights_at, scales_at);
}

// The first tile of rows keeps the weights that it unpacks, and the others pass over them.
template <template <ck_dtype, bool> class Dots, ck_dtype Dtype>
[[gnu::flatten, gnu::noinline]] void multiply_strip(const QuantizedProduct product) {
  using Block = Format<Dtype>;
  using Dot = Dots<Dtype, false>;
  using Run = RunTile<Dot, Dot::tile_rows, Dot::tile_panels>;
  using Streams = PanelStreams<Dot::tile_panels>;
  Vec sums[strip_rows][Dot::tile_panels];
  for (int64_t index = 0; index < Streams::stretch(product); ++index) {
    Streams panels(product, index);
    std::memset(sums, 0, product.rows * sizeof sums[0]);
    panels.for_each_run(product.runs, Block::runs, Block::block_bytes,
                        [&](int run, int64_t run_in_row) __attribute__((always_inline)) {
                          Words weights[Dot::tile_panels][Run::steps];
                          RunScales scales[Dot::tile_panels];
                          Run::add(
                              sums, product, run_in_row * product.rows,
                              [&](int panel, int step) __attribute__((always_inline)) {
                                return weights[panel][step] = Dot::weights(panels.block(panel), run, step);
                              },
                              [&](int panel) __attribute__((always_inline)) {
                                return scales[panel] = unpack_scales<Dtype>(panels.block(panel), run);
                              });
                          add_unpacked<Dot>(
                              sums, product, run_in_row, Dot::tile_rows,
                              [&](int panel, int step)
                                  __attribute__((always_inline)) { return weights[panel][step]; },
                              [&](int panel) -> const RunScales& { return scales[panel]; });
                        });
    for (int64_t r = 0; r < product.rows; ++r) panels.store_row(product.c + r * product.c_stride, sums[r]);
  }
}

// Looking a block up in its grid takes far longer than a call, so one kernel serves all grids and any rows.
template <class Dot>
[[gnu::flatten, gnu::noinline]] void multiply_grid(const QuantizedProduct product, Unpacker unpack) {
  using Streams = PanelStreams<Dot::tile_panels>;
  const int64_t block_bytes = ck_block_bytes(product.b_dtype) * lanes;
  Vec sums[strip_rows][Dot::tile_panels];
  UnpackedRun unpacked[Dot::tile_panels][runs_per_grid_block];
  for (int64_t index = 0; index < Streams::stretch(product); ++index) {
    Streams panels(product, index);
    std::memset(sums, 0, product.rows * sizeof sums[0]);
    panels.for_each_run(product.runs, runs_per_grid_block, block_bytes,
                        [&](int run, int64_t run_in_row) __attribute__((always_inline)) {
                          for (int panel = 0; run == 0 && panel < Dot::tile_panels; ++panel)
                            unpack(panels.block(panel), unpacked[panel]);
                          add_unpacked<Dot>(
                              sums, product, run_in_row, 0,
                              [&](int panel, int step)
                                  __attribute__((always_inline)) { return unpacked[panel][run].words[step]; },
                              [&](int panel) -> const RunScales& { return unpacked[panel][run].scales; });
                        });
    for (int64_t r = 0; r < product.rows; ++r) panels.store_row(product.c + r * product.c_stride, sums[r]);
  }
}

template <template <ck_dtype, bool> class Dots, ck_dtype Dtype>
void multiply_rows_of(const QuantizedProduct& product) {
  static_assert(Dots<Dtype, false>::tile_rows <= 5, "a strip must fill its first tile");
  if (product.rows > integer_tile_rows) return multiply_strip<Dots, Dtype>(product);
  with_tile_for_few_rows<Dots<Dtype, true>::tile_panels>(
      product, [&]<int Rows, int Panels>() { multiply_few_rows<Dots, Dtype, Rows, Panels>(product); });
}

template <template <ck_dtype, bool> class Dots, ck_dtype_set Coded = coded_dtypes>
void multiply_on_vectors(const QuantizedProduct& product) {
  if (product.b_dtype == CK_FP8) return multiply_fp8(product);
  if (is_in(grid_dtypes, product.b_dtype))
    return multiply_grid<Dots<any_grid, false>>(product, grid_unpacker(product.b_dtype));
  with_dtype<Coded>(product.b_dtype, [&]<ck_dtype Dtype>() { multiply_rows_of<Dots, Dtype>(product); });
}

}  // namespace ck::simd
