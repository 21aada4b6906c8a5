// The register tile of a K-quant's product without VNNI, where the count of instructions sets the speed.
//
// It keeps one vector for each output: a chain of 16-bit sums, then their dot product times the sub-scale
// (see k_blocks.hpp), and then a float. Less their middle value, the codes of a whole run fit in one chain,
// or for q6_k those of half a run. It may wrap around on the way.
//
//   for each word: hold the rows' inputs
//     for each panel: multiply, add to the chains
//   widen by the sub-scales, convert, and add to the sums by the inputs' scales
#pragma once

#include "simd/products/quantized/run_tile.hpp"
#include "x86/k_blocks.hpp"

namespace ck::x86 {

/// It goes stage by stage, so that no instruction waits for the one before it. Instructions of one kind side
/// by side also share a Zen's pipes best.
template <ck_dtype Dtype, int Rows, int Panels>
class KTile {
 public:
  /// Calls `codes_at(panel, word)` and `factors_at(panel)`.
  [[gnu::always_inline]] static void add(Vec (*sums)[Panels], const InputRun* inputs, const auto& codes_at,
                                         const auto& factors_at) {
    Words dots[Rows][Panels];
    take_chains(dots, inputs, 0, codes_at);
    fill(dots, [&](int r, int p) { return multiply_shorts(dots[r][p], factors_at(p).sub_scales[0]); });
    if constexpr (parts == 2) {
      Words later[Rows][Panels];
      take_chains(later, inputs, 1, codes_at);
      fill(later, [&](int r, int p) { return multiply_shorts(later[r][p], factors_at(p).sub_scales[1]); });
      fill(dots, [&](int r, int p) { return later[r][p] + dots[r][p]; });
    }
    Vec values[Rows][Panels];
    fill(values, [&](int r, int p) { return to_floats(dots[r][p]); });
    fill(values, [&](int r, int p) { return fma(values[r][p], splat(inputs[r].terms.scale), sums[r][p]); });
    if constexpr (RunForm<Dtype>::has_minimum) {
      fill(values, [&](int r, int p) {
        return fma(factors_at(p).minimum, splat(inputs[r].terms.minus_sum), values[r][p]);
      });
    }
#pragma GCC unroll 24
    for (int i = 0; i < Rows * Panels; ++i) sums[i / Panels][i % Panels] = values[i / Panels][i % Panels];
  }

 private:
  static constexpr int parts = RunForm<Dtype>::parts;
  static constexpr int words = words_per_run / parts;

  [[gnu::always_inline]] static Words starts(const RunTerms& input, int part) {
    using Shorts [[gnu::vector_size(sizeof(Words))]] = uint16_t;
    const Words whole = Words{} + input.short_starts5;
    if (parts == 1) return whole;
    const Words first = Words{} + input.first_short_starts6;
    return part == 0 ? first : Words(Shorts(whole) * 2 - Shorts(first));
  }

  template <class Vector>
  [[gnu::always_inline]] static void fill(Vector (&tile)[Rows][Panels], const auto& value_at) {
#pragma GCC unroll 24
    for (int i = 0; i < Rows * Panels; ++i)
      tile[i / Panels][i % Panels] = pinned(value_at(i / Panels, i % Panels));
  }

  [[gnu::always_inline]] static void take_chains(Words (&chains)[Rows][Panels], const InputRun* inputs,
                                                 int part, const auto& codes_at) {
#pragma GCC unroll 8
    for (int j = 0; j < words; ++j) {
      Words factors[Rows];
#pragma GCC unroll 4
      for (int r = 0; r < Rows; ++r) factors[r] = pinned(splat_codes(inputs[r].codes, part * words + j));
#pragma GCC unroll 8
      for (int p = 0; p < Panels; ++p) {
        const Words codes = pinned(codes_at(p, part * words + j));
        Words products[Rows];
#pragma GCC unroll 4
        for (int r = 0; r < Rows; ++r) products[r] = pinned(multiply_bytes(codes, factors[r]));
#pragma GCC unroll 4
        for (int r = 0; r < Rows; ++r)
          chains[r][p] = j == 0 ? products[r] : pinned(add_shorts(chains[r][p], products[r]));
      }
    }
    if constexpr (Dtype != CK_Q4_K) {
      fill(chains, [&](int r, int p) { return add_shorts(chains[r][p], starts(inputs[r].terms, part)); });
    }
  }
};

}  // namespace ck::x86
