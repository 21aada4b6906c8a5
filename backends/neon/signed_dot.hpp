// What Arm's integer dot products share as the `Dot` of a RunTile. They take both factors as signed bytes,
// which codes of up to 7 bits are as they stand.
//
// Several rows go in tiles of two panels. A run of them is 16 vectors, which stay in registers while the rows
// pass.
#pragma once

#include "simd/products/quantized/product.hpp"

namespace ck::neon {

using namespace simd;

/// A word's codes less their zero point.
template <ck_dtype Dtype>
[[gnu::always_inline]] inline Words unpack_levels(const std::byte* block, int run, int j) {
  const Words fields = unpack_fields<Dtype>(block, run, j);
  if constexpr (Format<Dtype>::has_table) {
    return look_up(load_table(Dtype == CK_MXFP4 ? ck_detail_mxfp4_levels : ck_detail_iq4_levels), fields);
  } else {
    return Words(uint8x16_t(unpack_word<Dtype>(block, run, j)) - vdupq_n_u8(RunForm<Dtype>::zero_point));
  }
}

template <ck_dtype Dtype, bool OneRow>
struct SignedDot : PlainDot<Dtype> {
  static constexpr int tile_panels = 2;
  static constexpr bool takes_levels = RunForm<Dtype>::bits == 8;

  /// One row takes a word of nibbles and then its other half, or all its streams would not fit the registers.
  static constexpr int word_at(int step) {
    constexpr bool has_nibbles = is_in(set_of<CK_Q4_0, CK_Q4_1, CK_Q4_K, CK_Q5_0, CK_Q5_1, CK_Q5_K>, Dtype);
    return OneRow && has_nibbles ? step / 2 + step % 2 * 4 : step;
  }

  [[gnu::always_inline]] static Words weights(const std::byte* block, int run, int step) {
    if constexpr (takes_levels) return unpack_levels<Dtype>(block, run, step);
    return unpack_word<Dtype>(block, run, word_at(step));
  }
  [[gnu::always_inline]] static Words start(const RunTerms& input, int part) {
    return takes_levels ? Words{} + origin_bits : PlainDot<Dtype>::start(input, part);
  }
};

template <template <ck_dtype, bool> class Dots>
void multiply_signed(const QuantizedProduct& product) {
  if (product.b_dtype == CK_FP8) return multiply_fp8(product);
  if (is_in(grid_dtypes, product.b_dtype))
    return multiply_grid<Dots<any_grid, false>>(product, grid_unpacker(product.b_dtype));
  with_dtype<coded_dtypes>(product.b_dtype, [&]<ck_dtype Dtype>() {
    static_assert(Dots<Dtype, false>::tile_rows <= 2, "a strip must fill its first tile");
    if (product.rows == 1) return multiply_few_rows<Dots, Dtype, 1, least_streams>(product);
    multiply_strip<Dots, Dtype>(product);
  });
}

}  // namespace ck::neon
