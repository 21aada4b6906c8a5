// Integer dot products without VNNI, as the `Dot` of a RunTile. A pair of products of bytes is summed in 16
// bits, so each size of code has its own way to stay within them.
#pragma once

#include <limits>
#include <type_traits>

#include "simd/products/quantized/run_tile.hpp"
#include "x86/wide_runs.hpp"

namespace ck::x86 {

inline Words sum_of_halves(Words shorts, uint32_t factor = 1) {
  return multiply_shorts(shorts, Words{} + factor * 0x00010001U);
}

/// Sums in 16 bits are widened before they could overflow. The fields of q3_k make longer chains than its
/// codes, and are scaled up as they are widened.
template <ck_dtype Dtype>
struct ShortChains : PlainDot<Dtype> {
  static constexpr int bits = Dtype == CK_Q3_K ? 3 : RunForm<Dtype>::bits;
  static constexpr int chain = std::numeric_limits<int16_t>::max() / (2 * 128 * ((1 << bits) - 1));

  [[gnu::always_inline]] static Words weights(const std::byte* block, int run, int step) {
    return Dtype == CK_Q3_K ? unpack_fields<Dtype>(block, run, step) : unpack_word<Dtype>(block, run, step);
  }
  static Words begin(const auto& /*dot*/, Words codes, Words inputs) { return multiply_bytes(codes, inputs); }
  static Words multiply_add(Words sum, Words codes, Words inputs) {
    return add_shorts(sum, multiply_bytes(codes, inputs));
  }
  static Words end(const auto& dot, Words sum) {
    return dot() + sum_of_halves(sum, 1U << (RunForm<Dtype>::bits - bits));
  }
};

/// With the zero point taken off, a whole run of 5 bits fits in one chain. It may wrap around on the way.
template <ck_dtype Dtype>
struct WrappingChain : ShortChains<Dtype> {
  static constexpr int chain = words_per_run;

  static Words start(const RunTerms& input, int /*part*/) { return Words{} + input.short_starts5; }
  static Words begin(const auto& dot, Words codes, Words inputs) {
    return add_shorts(dot(), multiply_bytes(codes, inputs));
  }
  static Words end(const auto& /*dot*/, Words sum) { return origin_bits + sum_of_halves(sum); }
};

/// Even one pair of products of 8-bit codes can overflow, so they are multiplied as 16-bit numbers.
template <ck_dtype Dtype>
struct WideProducts : PlainDot<Dtype> {
  static constexpr int steps = 2 * words_per_run;
  static_assert(reads_wide_runs(Dtype));

  [[gnu::always_inline]] static Words weights(const std::byte* block, int run, int step) {
    const Words word = unpack_word<Dtype>(block, run, step / 2);
    return step % 2 == 0 ? word & 0x00FF00FFU : high_bytes(word);
  }
  [[gnu::always_inline]] static Words inputs(const QuantizedProduct& product, int64_t input, int step) {
    return splat_codes(wide_runs(product)[input].codes[step % 2], step / 2);
  }
  static Words begin(const auto& dot, Words codes, Words inputs) {
    return multiply_add(dot(), codes, inputs);
  }
  static Words multiply_add(Words sum, Words codes, Words inputs) {
    return sum + multiply_shorts(codes, inputs);
  }
};

/// For a few rows of the iq4 types, widening costs more than moving the input's signs to the levels. A pair
/// of products of magnitudes fits.
template <ck_dtype Dtype>
struct SignedProducts : PlainDot<Dtype> {
  [[gnu::always_inline]] static Words weights(const std::byte* block, int run, int step) {
    return look_up(load_table(ck_detail_iq4_levels), unpack_fields<Dtype>(block, run, step));
  }
  static Words start(const RunTerms& /*input*/, int /*part*/) { return Words{} + origin_bits; }
  static Words begin(const auto& dot, Words levels, Words inputs) {
    return multiply_add(dot(), levels, inputs);
  }
  static Words multiply_add(Words sum, Words levels, Words inputs) {
    return sum + sum_of_halves(multiply_signed_bytes(inputs, levels));
  }
};

template <ck_dtype Dtype, bool FewRows>
using ShortSums = std::conditional_t<
    RunForm<Dtype>::bits == 8,
    std::conditional_t<FewRows && Format<Dtype>::has_table, SignedProducts<Dtype>, WideProducts<Dtype>>,
    std::conditional_t<Dtype == CK_MXFP4 || Dtype == CK_Q5_0, WrappingChain<Dtype>, ShortChains<Dtype>>>;

}  // namespace ck::x86
