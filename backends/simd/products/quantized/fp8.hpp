// A panel's block of fp8 is a vector of scales, and a vector of words for each four steps of depth. Such a
// vector is two of 16-bit numbers, and each number holds two codes. One has its bits where fp16 has them, so
// that a mask makes it 2^-8 of its value. The other has the bits that are left.
#pragma once

#include "simd/products/quantized/format.hpp"

namespace ck::simd {

inline constexpr int64_t fp8_block_bytes = (1 + words_per_run) * sizeof(Words);
/// What the weights of `unpack_fp8` are too small by.
inline constexpr float fp8_gain = 256;

inline Vec fp8_scale(const std::byte* block) { return std::bit_cast<Vec>(load_words(block, 0)); }

/// Weights 4j to 4j + 3 of each row of a panel, without their scale.
[[gnu::always_inline]] inline void unpack_fp8(const std::byte* block, int j, Vec* weights) {
  const Words word = load_words(block, 1 + j);
  const Words both[] = {word & 0xBF80BF80U, (word << 7 & 0x3F803F80U) | (word << 1 & 0x80008000U)};
#pragma GCC unroll 2
  for (int i = 0; i < 2; ++i) widen_fp16(both[i], weights[2 * i], weights[2 * i + 1]);
}

/// The same with their scale, as ck_decode_run gives them.
inline void decode_fp8(const std::byte* block, int j, Vec (&weights)[4]) {
  unpack_fp8(block, j, weights);
  unrolled<4>([&](int i) { weights[i] = weights[i] * splat(fp8_gain) * fp8_scale(block); });
}

void pack_fp8_panel(const ck_tensor* band, std::byte* panel);

}  // namespace ck::simd
