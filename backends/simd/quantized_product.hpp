// Quantised products on vectors, over any way to take an integer dot product.
#pragma once

#include "simd/quantized_linear.hpp"

namespace ck::simd {

/// One step's input codes in every lane.
inline Words splat_codes(const void* codes, int step) {
  uint32_t word = 0;
  std::memcpy(&word, static_cast<const std::byte*>(codes) + step * sizeof word, sizeof word);
  return Words{} + word;
}

/// One run's exact dot products, for a tile of rows and panels. A `Dot`, for some bits, has:
///   wide                  whether it multiplies 16-bit numbers, and not bytes
///   begin, multiply_add   the first and the later steps of a sum, of unsigned weights and signed inputs
///   chain                 how many steps such a sum can take
///   end                   the dot product so far, which `begin` was given too, plus that sum
template <template <int> class Dots, ck_dtype Dtype, int Rows, int Panels>
struct RunTile {
  using F = Format<Dtype>;
  using Dot = Dots<F::bits>;
  static constexpr int steps = words_per_run * (Dot::wide ? 2 : 1);
  static constexpr int part_steps = steps / F::parts;
  static constexpr int chain = std::min(Dot::chain, part_steps);
  static_assert(part_steps % chain == 0);

  [[gnu::always_inline]] static Words weights(const std::byte* block, int run, int step) {
    const Words word = unpack_word<Dtype>(block, run, Dot::wide ? step / 2 : step);
    if constexpr (!Dot::wide) return word;
    return step % 2 == 0 ? word & 0x00FF00FFU : high_bytes(word);
  }

  /// The rows begin at `p.a[at]`. It calls `weights_at(panel, step)`.
  [[gnu::always_inline]] RunTile(const QuantizedProduct& p, int64_t at, const auto& weights_at) {
    Words sums[Rows][Panels];
#pragma GCC unroll 16
    for (int step = 0; step < steps; ++step) {
      Words b[Panels];
#pragma GCC unroll 8
      for (int i = 0; i < Panels; ++i) b[i] = weights_at(i, step);
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) {
        const Words a = Dot::wide ? splat_codes(p.wide_a[at + r].codes[step % 2], step / 2)
                                  : splat_codes(p.a[at + r].codes, step);
#pragma GCC unroll 8
        for (int i = 0; i < Panels; ++i) {
          const int part = step / part_steps;
          const Words dot = step % part_steps < chain ? start_of_dot<Dtype>(p.a[at + r].terms, part)
                                                      : dots[r][i].of_part[part];
          Words sum = step % chain == 0 ? Dot::begin(dot, b[i], a) : Dot::multiply_add(sums[r][i], b[i], a);
          pin(sum);
          sums[r][i] = sum;
          if (step % chain == chain - 1) dots[r][i].of_part[part] = Dot::end(dot, sum);
        }
      }
    }
  }

  RunDots dots[Rows][Panels] = {};
};

// Decode reads each weight once, so it is unpacked in registers and the sums stay there too.
template <template <int> class Dot, ck_dtype Dtype, int Panels>
[[gnu::flatten]] void multiply_one_row(const QuantizedProduct p, int64_t first_panel, int64_t spacing) {
  using F = Format<Dtype>;
  using Run = RunTile<Dot, Dtype, 1, Panels>;
  constexpr int64_t fetch_ahead = 1024;
  constexpr int64_t share = F::block_bytes / F::runs;
  Vec sums[Panels];
  unrolled<Panels>([&](int i) { sums[i] = splat(0); });
  const std::byte* blocks = p.b + first_panel * p.b_stride;
  const auto block = [&](int i) { return blocks + i * spacing * p.b_stride; };
  for (int64_t at = 0; at < p.runs; blocks += F::block_bytes) {
    for (int run = 0; run < F::runs; ++run, ++at) {
      unrolled<Panels>([&](int i) {
        unrolled<ceil_div(share, 64)>(
            [&](int line) { __builtin_prefetch(block(i) + fetch_ahead + run * share + 64 * line); });
      });
      const Run tile(p, at, [&](int i, int step) __attribute__((always_inline)) {
        return Run::weights(block(i), run, step);
      });
#pragma GCC unroll 8
      for (int i = 0; i < Panels; ++i)
        sums[i] =
            add_run<Dtype>(sums[i], unpack_scales<Dtype>(block(i), run), p.a[at].terms, tile.dots[0][i]);
    }
  }
  unrolled<Panels>([&](int i) { store(p.c + (first_panel + i * spacing) * lanes, sums[i]); });
}

// Prefill unpacks a run of weights once, and every tile of the strip passes over it.
template <template <int> class Dot, ck_dtype Dtype>
[[gnu::flatten]] void add_run_to_rows(const QuantizedProduct p, int64_t first_panel, int64_t index) {
  using F = Format<Dtype>;
  using Run = RunTile<Dot, Dtype, integer_tile_rows, integer_tile_panels>;
  const auto run = static_cast<int>(index % F::runs);
  Words weights[integer_tile_panels][Run::steps];
  RunScales scales[integer_tile_panels];
#pragma GCC unroll 4
  for (int i = 0; i < integer_tile_panels; ++i) {
    const std::byte* block =
        p.b + std::min(first_panel + i, p.panels - 1) * p.b_stride + index / F::runs * F::block_bytes;
#pragma GCC unroll 16
    for (int step = 0; step < Run::steps; ++step) weights[i][step] = Run::weights(block, run, step);
    scales[i] = unpack_scales<Dtype>(block, run);
  }
  const auto weights_at = [&](int i, int step) __attribute__((always_inline)) {
    Words loaded = weights[i][step];
    pin(loaded);
    return loaded;
  };
  float* sums = p.c + first_panel * lanes;
  for (int64_t at = index * p.rows; at < (index + 1) * p.rows; at += integer_tile_rows) {
    const Run tile(p, at, weights_at);
#pragma GCC unroll 8
    for (int r = 0; r < integer_tile_rows; ++r, sums += p.c_stride) {
      const RunTerms input = p.a[at + r].terms;
#pragma GCC unroll 4
      for (int i = 0; i < integer_tile_panels; ++i)
        store(sums + i * lanes, add_run<Dtype>(load(sums + i * lanes), scales[i], input, tile.dots[r][i]));
    }
  }
}

template <template <int> class Dot, ck_dtype Dtype>
void multiply_strip(const QuantizedProduct& p) {
  for (int64_t r = 0; r < round_up(p.rows, integer_tile_rows); ++r)
    std::fill_n(p.c + r * p.c_stride, round_up(p.panels, integer_tile_panels) * lanes, 0.0F);
  for (int64_t first = 0; first < p.runs; first += p.runs_in_cache) {
    for (int64_t panel = 0; panel < p.panels; panel += integer_tile_panels) {
      for (int64_t i = first; i < std::min(p.runs, first + p.runs_in_cache); ++i)
        add_run_to_rows<Dot, Dtype>(p, panel, i);
    }
  }
}

// Panels are short, so each stream has its own stretch of them: memory serves streams that lie
// far apart nearly twice as fast as streams within the same pages.
template <template <int> class Dot, ck_dtype Dtype, int Streams = streams>
void stream_panels(const QuantizedProduct& p, int64_t first = 0) {
  const int64_t stretch = (p.panels - first) / Streams;
  for (int64_t i = 0; i < stretch; ++i) multiply_one_row<Dot, Dtype, Streams>(p, first + i, stretch);
  if constexpr (Streams > 1) stream_panels<Dot, Dtype, (Streams > 4 ? 4 : 1)>(p, first + stretch * Streams);
}

template <template <int> class Dot>
void multiply_on_vectors(const QuantizedProduct& product) {
  with_quantized(product.b_dtype, [&]<ck_dtype Dtype>() {
    product.rows > 1 ? multiply_strip<Dot, Dtype>(product) : stream_panels<Dot, Dtype>(product);
  });
}

}  // namespace ck::simd
