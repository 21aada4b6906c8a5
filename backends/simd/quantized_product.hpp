// Quantised products on vectors, over any way to take an integer dot product.
#pragma once

#include "simd/quantized_linear.hpp"

namespace ck::simd {

/// Four input codes in every lane.
inline Words splat_codes(const int8_t* codes) {
  uint32_t word = 0;
  std::memcpy(&word, codes, sizeof word);
  return Words{} + word;
}

template <class Dot, ck_dtype Dtype>
[[gnu::always_inline]] inline RunDots dots_of(const RunCodes& codes, const InputRun& input) {
  using F = Format<Dtype>;
  constexpr int words = words_per_run / F::parts;
  RunDots dots{Dot::template of<F::bits, words>(codes.words, input.codes)};
  if constexpr (F::parts == 2)
    dots.of_part[1] = Dot::template of<F::bits, words>(codes.words + words, input.codes + 4 * words);
  return dots;
}

// Decode reads each weight once, so it is unpacked in registers and the sums stay there too.
template <class Dot, ck_dtype Dtype, int Panels>
[[gnu::flatten]] void multiply_one_row(const QuantizedProduct& p, int64_t first_panel, int64_t spacing) {
  using F = Format<Dtype>;
  constexpr int64_t fetch_ahead = 1024;
  Vec sums[Panels];
  unrolled<Panels>([&](int i) { sums[i] = splat(0); });
  const std::byte* blocks = p.b + first_panel * p.b_stride;
  for (const InputRun* input = p.a; input != p.a + p.runs; input += F::runs, blocks += F::block_bytes) {
    for (int run = 0; run < F::runs; ++run) {
      unrolled<Panels>([&](int i) {
        const std::byte* const block = blocks + i * spacing * p.b_stride;
        constexpr int64_t share = F::block_bytes / F::runs;
        unrolled<ceil_div(share, 64)>(
            [&](int line) { __builtin_prefetch(block + fetch_ahead + run * share + 64 * line); });
        const RunDots dots = dots_of<Dot, Dtype>(unpack_codes<Dtype>(block, run), input[run]);
        sums[i] = add_run<Dtype>(sums[i], unpack_scales<Dtype>(block, run), input[run], dots);
      });
    }
  }
  unrolled<Panels>([&](int i) { store(p.c + (first_panel + i * spacing) * lanes, sums[i]); });
}

// Prefill keeps a run of weights in registers while every row of the strip passes over it.
template <class Dot, ck_dtype Dtype>
[[gnu::flatten]] void add_run_to_rows(const std::byte* block, int run, const InputRun* input, int64_t rows,
                                      float* sums, int64_t stride) {
  const RunCodes codes = unpack_codes<Dtype>(block, run);
  const RunScales scales = unpack_scales<Dtype>(block, run);
#pragma GCC unroll 2
  for (const InputRun* const end = input + rows; input != end; ++input, sums += stride) {
    store(sums, add_run<Dtype>(load(sums), scales, *input, dots_of<Dot, Dtype>(codes, *input)));
  }
}

/// Runs of a strip that stay in L1 while every panel passes over them.
inline constexpr int64_t runs_in_cache = 8;

template <class Dot, ck_dtype Dtype>
void multiply_strip(const QuantizedProduct& p) {
  using F = Format<Dtype>;
  for (int64_t r = 0; r < p.rows; ++r) std::fill_n(p.c + r * p.c_stride, p.panels * lanes, 0.0F);
  for (int64_t first = 0; first < p.runs; first += runs_in_cache) {
    for (int64_t panel = 0; panel < p.panels; ++panel) {
      for (int64_t i = first; i < std::min(p.runs, first + runs_in_cache); ++i) {
        add_run_to_rows<Dot, Dtype>(p.b + panel * p.b_stride + i / F::runs * F::block_bytes,
                                    static_cast<int>(i % F::runs), p.a + i * p.rows, p.rows,
                                    p.c + panel * lanes, p.c_stride);
      }
    }
  }
}

/// `Dot::of<Bits, Count>(words, inputs)` gives, in each lane, the exact dot product of the unsigned
/// codes in `Count` words with 4 * Count signed inputs.
template <class Dot>
void multiply_on_vectors(const QuantizedProduct& product) {
  with_quantized(product.b_dtype, [&]<ck_dtype Dtype>() {
    if (product.rows > 1) return multiply_strip<Dot, Dtype>(product);
    // Panels are short, so each stream has its own stretch of them: memory serves streams that lie
    // far apart nearly twice as fast as streams within the same pages.
    const int64_t stretch = product.panels / streams;
    for (int64_t panel = 0; panel < stretch; ++panel)
      multiply_one_row<Dot, Dtype, streams>(product, panel, stretch);
    for (int64_t panel = stretch * streams; panel < product.panels; ++panel)
      multiply_one_row<Dot, Dtype, 1>(product, panel, 0);
  });
}

}  // namespace ck::simd
