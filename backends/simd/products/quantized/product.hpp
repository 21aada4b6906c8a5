// Quantised products on vectors, over any way to take an integer dot product.
//
// A run is 32 inputs, and a word holds four codes of one output. So a vector of words is four steps of
// depth for a panel of `lanes` outputs, and meets the same four input codes in every lane:
//
//                     lane 0        lane 1
//   weights, word j   w0[4j..4j+3]  w1[4j..4j+3]  ...
//   input, word j     x[4j..4j+3]   x[4j..4j+3]   ...     dot[lane] += the four products
//
// After eight words a lane has a run's exact dot product, which `add_run` scales into a float sum.
//
//   one row (decode)                          a strip of rows (prefill)
//   for each stretch of panels                for each group of runs that fits in L1
//     for each run                              for each tile of panels
//       for each of `streams` panels              for each run: unpack its weights, once
//         unpack, dot, add to a register            for each tile of rows: dot, add to memory
//
// Either way an output is summed in the order of its runs, so both give the same bits.
#pragma once

#include "simd/products/quantized/linear.hpp"

namespace ck::simd {

/// One step's input codes in every lane.
inline Words splat_codes(const void* codes, int step) {
  uint32_t word = 0;
  std::memcpy(&word, static_cast<const std::byte*>(codes) + step * sizeof word, sizeof word);
  return Words{} + word;
}

/// One run's exact dot products, for a tile of rows and panels. A step is one instruction's depth: a word, or
/// half of one where bytes are multiplied as 16-bit numbers. A `Dot`, for some bits, has:
///   wide                  whether it multiplies 16-bit numbers, and not bytes
///   begin, multiply_add   the first and the later steps of a chain, of unsigned weights and signed inputs
///   chain                 how many steps a chain can take before its sum could overflow
///   end                   the dot product so far, which `begin` was given too, plus the chain's sum
template <template <int> class Dots, ck_dtype Dtype, int Rows, int Panels>
struct RunTile {
  using Block = Format<Dtype>;
  using Dot = Dots<Block::bits>;
  static constexpr int steps = words_per_run * (Dot::wide ? 2 : 1);
  static constexpr int steps_per_part = steps / Block::parts;
  static constexpr int steps_per_chain = std::min(Dot::chain, steps_per_part);
  static_assert(steps_per_part % steps_per_chain == 0);

  [[gnu::always_inline]] static Words weights(const std::byte* block, int run, int step) {
    const Words word = unpack_word<Dtype>(block, run, Dot::wide ? step / 2 : step);
    if constexpr (!Dot::wide) return word;
    return step % 2 == 0 ? word & 0x00FF00FFU : high_bytes(word);
  }

  /// The rows' runs lie side by side from `product.a[first_input]` on. It calls `weights_at(panel, step)`.
  [[gnu::always_inline]] RunTile(const QuantizedProduct& product, int64_t first_input,
                                 const auto& weights_at) {
    Words chains[Rows][Panels];
#pragma GCC unroll 16
    for (int step = 0; step < steps; ++step) {
      const int part = step / steps_per_part;
      const bool in_first_chain = step % steps_per_part < steps_per_chain;
      const bool begins_chain = step % steps_per_chain == 0;
      const bool ends_chain = step % steps_per_chain == steps_per_chain - 1;
      Words panel_codes[Panels];
#pragma GCC unroll 8
      for (int panel = 0; panel < Panels; ++panel) panel_codes[panel] = weights_at(panel, step);
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) {
        const int64_t input = first_input + r;
        const Words codes = Dot::wide ? splat_codes(product.wide_a[input].codes[step % 2], step / 2)
                                      : splat_codes(product.a[input].codes, step);
#pragma GCC unroll 8
        for (int panel = 0; panel < Panels; ++panel) {
          const Words so_far = in_first_chain ? start_of_dot<Dtype>(product.a[input].terms, part)
                                              : dots[r][panel].of_part[part];
          Words chain = begins_chain ? Dot::begin(so_far, panel_codes[panel], codes)
                                     : Dot::multiply_add(chains[r][panel], panel_codes[panel], codes);
          pin(chain);
          chains[r][panel] = chain;
          if (ends_chain) dots[r][panel].of_part[part] = Dot::end(so_far, chain);
        }
      }
    }
  }

  RunDots dots[Rows][Panels] = {};
};

// Decode reads each weight once, so it is unpacked in registers and the sums stay there too.
template <template <int> class Dot, ck_dtype Dtype, int Panels>
[[gnu::flatten]] void multiply_one_row(const QuantizedProduct product, int64_t first_panel,
                                       int64_t panel_spacing) {
  using Block = Format<Dtype>;
  using Run = RunTile<Dot, Dtype, 1, Panels>;
  constexpr int64_t fetch_ahead_bytes = 1024;
  constexpr int64_t bytes_per_run = Block::block_bytes / Block::runs;
  Vec sums[Panels];
  unrolled<Panels>([&](int panel) { sums[panel] = splat(0); });
  const std::byte* blocks = product.b + first_panel * product.b_stride;
  const auto block = [&](int panel) { return blocks + panel * panel_spacing * product.b_stride; };
  for (int64_t input = 0; input < product.runs; blocks += Block::block_bytes) {
    for (int run = 0; run < Block::runs; ++run, ++input) {
      unrolled<Panels>([&](int panel) {
        unrolled<ceil_div(bytes_per_run, 64)>([&](int line) {
          __builtin_prefetch(block(panel) + fetch_ahead_bytes + run * bytes_per_run + 64 * line);
        });
      });
      const Run tile(product, input, [&](int panel, int step) __attribute__((always_inline)) {
        return Run::weights(block(panel), run, step);
      });
#pragma GCC unroll 8
      for (int panel = 0; panel < Panels; ++panel)
        sums[panel] = add_run<Dtype>(sums[panel], unpack_scales<Dtype>(block(panel), run),
                                     product.a[input].terms, tile.dots[0][panel]);
    }
  }
  unrolled<Panels>(
      [&](int panel) { store(product.c + (first_panel + panel * panel_spacing) * lanes, sums[panel]); });
}

// Prefill unpacks a run of weights once, and every tile of the strip passes over it.
template <template <int> class Dot, ck_dtype Dtype>
[[gnu::flatten]] void add_run_to_rows(const QuantizedProduct product, int64_t first_panel,
                                      int64_t run_in_row) {
  using Block = Format<Dtype>;
  using Run = RunTile<Dot, Dtype, integer_tile_rows, integer_tile_panels>;
  const auto run = static_cast<int>(run_in_row % Block::runs);
  Words weights[integer_tile_panels][Run::steps];
  RunScales scales[integer_tile_panels];
#pragma GCC unroll 4
  for (int panel = 0; panel < integer_tile_panels; ++panel) {
    const std::byte* block = product.b +
                             std::min(first_panel + panel, product.panels - 1) * product.b_stride +
                             run_in_row / Block::runs * Block::block_bytes;
#pragma GCC unroll 16
    for (int step = 0; step < Run::steps; ++step) weights[panel][step] = Run::weights(block, run, step);
    scales[panel] = unpack_scales<Dtype>(block, run);
  }
  const auto weights_at = [&](int panel, int step) __attribute__((always_inline)) {
    Words loaded = weights[panel][step];
    pin(loaded);
    return loaded;
  };
  float* sums = product.c + first_panel * lanes;
  for (int64_t input = run_in_row * product.rows; input < (run_in_row + 1) * product.rows;
       input += integer_tile_rows) {
    const Run tile(product, input, weights_at);
#pragma GCC unroll 8
    for (int r = 0; r < integer_tile_rows; ++r, sums += product.c_stride) {
      const RunTerms terms = product.a[input + r].terms;
#pragma GCC unroll 4
      for (int panel = 0; panel < integer_tile_panels; ++panel)
        store(sums + panel * lanes,
              add_run<Dtype>(load(sums + panel * lanes), scales[panel], terms, tile.dots[r][panel]));
    }
  }
}

template <template <int> class Dot, ck_dtype Dtype>
void multiply_strip(const QuantizedProduct& product) {
  for (int64_t r = 0; r < round_up(product.rows, integer_tile_rows); ++r)
    std::fill_n(product.c + r * product.c_stride, round_up(product.panels, integer_tile_panels) * lanes,
                0.0F);
  for (int64_t first = 0; first < product.runs; first += product.runs_in_cache) {
    for (int64_t panel = 0; panel < product.panels; panel += integer_tile_panels) {
      for (int64_t run = first; run < std::min(product.runs, first + product.runs_in_cache); ++run)
        add_run_to_rows<Dot, Dtype>(product, panel, run);
    }
  }
}

// Panels are short, so each stream has its own stretch of them: memory serves streams that lie
// far apart nearly twice as fast as streams within the same pages.
template <template <int> class Dot, ck_dtype Dtype, int Streams = streams>
void stream_panels(const QuantizedProduct& product, int64_t first = 0) {
  const int64_t stretch = (product.panels - first) / Streams;
  for (int64_t i = 0; i < stretch; ++i) multiply_one_row<Dot, Dtype, Streams>(product, first + i, stretch);
  if constexpr (Streams > 1)
    stream_panels<Dot, Dtype, (Streams > 4 ? 4 : 1)>(product, first + stretch * Streams);
}

template <template <int> class Dot>
void multiply_on_vectors(const QuantizedProduct& product) {
  with_quantized(product.b_dtype, [&]<ck_dtype Dtype>() {
    product.rows > 1 ? multiply_strip<Dot, Dtype>(product) : stream_panels<Dot, Dtype>(product);
  });
}

}  // namespace ck::simd
