// Products of many rows with 8-bit codes, without VNNI, in three instructions for a word and not four.
//
// A sum of two products of bytes overflows 16 bits only if both inputs have the same sign. There the second
// input is negated, and its weight w is taken as 255 - w. That changes the dot product by an amount that the
// input alone fixes. A word has two pairs, so it is laid out in four forms, and a row names the one it meets:
//
//   for each tile of panels
//     for each run
//       lay out the forms
//       for each row: dot, add to memory
//
// The dot products are exact, so the bits are those of the other ways.
#pragma once

#include "simd/products/quantized/streams.hpp"
#include "x86/short_sums.hpp"

namespace ck::x86 {

/// Takes up to opposed_rows rows, in strips of at least least_opposed_rows.
template <ck_dtype Dtype>
class OpposedStrips {
 public:
  [[gnu::flatten, gnu::noinline]] static void multiply(const QuantizedProduct product) {
    Vec sums[opposed_rows][opposed_panels];
    Forms forms;
    for (int64_t index = 0; index < Streams::stretch(product); ++index) {
      Streams panels(product, index);
      std::memset(sums, 0, product.rows * sizeof sums[0]);
      panels.for_each_run(product.runs, Block::runs, Block::block_bytes, [&](int run, int64_t run_in_row) {
        const Scales scales(panels, run);
        lay_out(panels, run, forms);
        for (int64_t strip = 0; strip < product.rows; strip += strip_rows) {
          const int64_t rows = std::min(strip_rows, product.rows - strip);
          const WideRun* inputs = wide_runs(product) + strip * product.runs + run_in_row * rows;
          for (int64_t r = 0; r < rows; ++r) add_row(inputs[r].opposed, forms, scales, sums[strip + r]);
        }
      });
      for (int64_t r = 0; r < product.rows; ++r) panels.store_row(product.c + r * product.c_stride, sums[r]);
    }
  }

 private:
  using Block = Format<Dtype>;
  using Streams = PanelStreams<opposed_panels>;
  using Forms = Words[words_per_run][4][opposed_panels];
  static_assert(sizeof(Forms) / words_per_run / 4 == opposed_form_bytes);

  struct Scales {
    Scales(const Streams& panels, int run) {
#pragma GCC unroll 4
      for (int p = 0; p < opposed_panels; ++p) {
        of[p] = unpack_scales<Dtype>(panels.block(p), run).of_part[0];
        origin[p] = of[p] * splat(-dot_origin);
      }
    }

    Vec of[opposed_panels];
    Vec origin[opposed_panels];
  };

  static void lay_out(const Streams& panels, int run, Forms& forms) {
    for (int j = 0; j < words_per_run; ++j) {
#pragma GCC unroll 4
      for (int p = 0; p < opposed_panels; ++p) {
        const Words word = unpack_word<Dtype>(panels.block(p), run, j);
        forms[j][0][p] = word;
        forms[j][1][p] = word ^ 0x0000FF00U;
        forms[j][2][p] = word ^ 0xFF000000U;
        forms[j][3][p] = word ^ 0xFF00FF00U;
      }
    }
  }

  static void add_row(const OpposedRun& input, const Forms& forms, const Scales& scales, Vec* sums) {
    Words dots[opposed_panels];
#pragma GCC unroll 8
    for (int j = 0; j < words_per_run; ++j) {
      const Words codes = splat_codes(input.codes, j);
      const std::byte* weights = reinterpret_cast<const std::byte*>(forms[j]) + input.form_offsets[j];
      Words products[opposed_panels];
#pragma GCC unroll 4
      for (int p = 0; p < opposed_panels; ++p)
        products[p] = pinned(multiply_bytes(load_words(weights, p), codes));
#pragma GCC unroll 4
      for (Words& product : products) product = pinned(sum_of_halves(product));
#pragma GCC unroll 4
      for (int p = 0; p < opposed_panels; ++p)
        dots[p] = pinned((j == 0 ? Words{} + input.start : dots[p]) + products[p]);
    }
#pragma GCC unroll 4
    for (int p = 0; p < opposed_panels; ++p)
      sums[p] =
          fma(fma(std::bit_cast<Vec>(dots[p]), scales.of[p], scales.origin[p]), splat(input.scale), sums[p]);
  }
};

}  // namespace ck::x86
