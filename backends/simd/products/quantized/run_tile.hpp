// The register tile of a quantised product, over any way to take an integer dot product.
//
// A run is 32 inputs, and a word holds four codes of one output. So a vector of words is four steps of
// depth for a panel of `lanes` outputs, and meets the same four input codes in every lane:
//
//                     lane 0        lane 1
//   weights, word j   w0[4j..4j+3]  w1[4j..4j+3]  ...
//   input, word j     x[4j..4j+3]   x[4j..4j+3]   ...     dot[lane] += the four products
//
// After eight words a lane has a run's exact dot product, which is scaled into a float sum. A sum meets the
// same operations in a tile of any shape.
#pragma once

#include "simd/products/quantized/linear.hpp"
#include "simd/products/quantized/panels.hpp"

namespace ck::simd {

/// One step's input codes in every lane.
inline Words splat_codes(const void* codes, int step) {
  uint32_t word = 0;
  std::memcpy(&word, static_cast<const std::byte*>(codes) + step * sizeof word, sizeof word);
  return Words{} + word;
}

/// A way to take the dot products of a run, in chains of steps. A step is one instruction's depth: a word, or
/// half of one. A `Dot` adds to this, or replaces:
///   steps                 how many a run has
///   tile_rows, _panels    the shape of the tile for many rows
///   weights, inputs       a step's factors, as it takes them
///   start                 the dot product before the first step
///   Chain                 what holds the sum of a chain
///   begin, multiply_add   the first and the later steps of a chain
///   chain                 how many steps a chain can take before its sum could overflow
///   end                   the dot product so far plus the chain's sum. It and `begin` can ask for the former
template <ck_dtype Dtype>
struct PlainDot {
  using Form = RunForm<Dtype>;
  using Chain = Words;
  static constexpr int steps = words_per_run;
  static constexpr int tile_rows = integer_tile_rows;
  static constexpr int tile_panels = integer_tile_panels;
  static constexpr int chain = run_length;

  [[gnu::always_inline]] static Words weights(const std::byte* block, int run, int step) {
    return unpack_word<Dtype>(block, run, step);
  }
  [[gnu::always_inline]] static Words inputs(const QuantizedProduct& product, int64_t input, int step) {
    return splat_codes(product.a[input].codes, step);
  }
  [[gnu::always_inline]] static Words start(const RunTerms& input, int part) {
    if constexpr (Form::bits == 7) return (Words{} + input.start6[part]) * 2 - origin_bits;
    return Words{} + (Form::has_minimum ? origin_bits
                      : Form::bits == 4 ? input.start4
                      : Form::bits == 5 ? input.start5
                      : Form::bits == 6 ? input.start6[part]
                                        : input.start8);
  }
  static Words end(const auto& /*dot*/, Words sum) { return sum; }
};

/// One run's share of the sums of some rows and panels.
template <class Dot, int Rows, int Panels>
struct RunTile {
  using Block = typename Dot::Form;
  static constexpr int steps = Dot::steps;
  static constexpr int steps_per_part = steps / Block::parts;
  static constexpr int steps_per_chain = std::min(Dot::chain, steps_per_part);
  static_assert(steps_per_part % steps_per_chain == 0);

  /// The rows' runs lie side by side from `product.a[first_input]` on. It calls `weights_at(panel, step)` and
  /// `scales_at(panel)`.
  [[gnu::always_inline]] static void add(Vec (*sums)[Panels], const QuantizedProduct& product,
                                         int64_t first_input, const auto& weights_at, const auto& scales_at) {
#pragma GCC unroll 2
    for (int part = 0; part < Block::parts; ++part) {
      Words dots[Rows][Panels] = {};
      take_dots(dots, product, first_input, part, weights_at);
#pragma GCC unroll 8
      for (int panel = 0; panel < Panels; ++panel) {
        const RunScales& scales = scales_at(panel);
        const Vec scale = scales.of_part[part];
        // A scale has at most 19 bits, so its product with the origin is exact, and cancels exactly.
        const Vec origin = scale * splat(-dot_origin);
#pragma GCC unroll 4
        for (int r = 0; r < Rows; ++r) {
          const RunTerms& input = product.a[first_input + r].terms;
          const Vec scaled = fma(std::bit_cast<Vec>(dots[r][panel]), scale, origin);
          sums[r][panel] = add_part(sums[r][panel], scaled, scales, input, part);
        }
      }
    }
  }

 private:
  [[gnu::always_inline]] static Vec add_part(Vec sum, Vec scaled, const RunScales& scales,
                                             const RunTerms& input, int part) {
    if constexpr (!Block::has_minimum) {
      return fma(scaled, splat(input.scale), sum);
    } else if constexpr (Block::parts == 1) {
      return fma(scales.minimum[0], splat(input.minus_sum), fma(scaled, splat(input.scale), sum));
    } else {
      // Only the starts for 6 bits tell the sum of a half's codes.
      const Vec start = std::bit_cast<Vec>(Words{} + input.start6[part]);
      const Vec minus_codes = fma(start, splat(1.0F / 32), splat(-dot_origin / 32));
      return fma(fma(scales.minimum[part], minus_codes, scaled), splat(input.scale), sum);
    }
  }

  /// For one part of the run: its start plus the dot product of its unsigned codes with those of the input.
  [[gnu::always_inline]] static void take_dots(Words (&dots)[Rows][Panels], const QuantizedProduct& product,
                                               int64_t first_input, int part, const auto& weights_at) {
    typename Dot::Chain chains[Rows][Panels];
#pragma GCC unroll 16
    for (int i = 0; i < steps_per_part; ++i) {
      const int step = part * steps_per_part + i;
      Words panel_codes[Panels];
#pragma GCC unroll 8
      for (int panel = 0; panel < Panels; ++panel) panel_codes[panel] = weights_at(panel, step);
#pragma GCC unroll 4
      for (int r = 0; r < Rows; ++r) {
        const int64_t input = first_input + r;
        const auto codes = Dot::inputs(product, input, step);
#pragma GCC unroll 8
        for (int panel = 0; panel < Panels; ++panel) {
          // Loaded before its use, a start would be kept in a register for the whole chain.
          const auto so_far = [&]() __attribute__((always_inline)) {
            return i < steps_per_chain ? Dot::start(product.a[input].terms, part) : dots[r][panel];
          };
          auto chain = i % steps_per_chain == 0
                           ? Dot::begin(so_far, panel_codes[panel], codes)
                           : Dot::multiply_add(chains[r][panel], panel_codes[panel], codes);
          if ((i + 1) % steps_per_chain == 0) {
            Words dot = Dot::end(so_far, chain);
            pin(dot);
            dots[r][panel] = dot;
          } else {
            pin(chain);
            chains[r][panel] = chain;
          }
        }
      }
    }
  }
};

}  // namespace ck::simd
