// The layout of a quantised matrix: panels of `lanes` rows, with the rows' blocks interleaved so that
// each row has one 32-bit lane. It takes exactly the bytes of the blocks themselves. A block is:
//   d, then dmin for a dtype with a minimum        a vector of fp16 each
//   sub-scales, for a block of several runs        the size of 3 or 4 vectors of words
//   for each run, its codes                        a vector of words for each bit of a code
#pragma once

#include <cstring>

#include <ckernel/blocks.h>

#include "simd/kernels.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {

inline constexpr int run_length = CK_RUN_LENGTH;
/// A word holds four codes.
inline constexpr int words_per_run = run_length / 4;

template <ck_dtype Dtype>
struct Format {
  static constexpr bool is_k = Dtype == CK_Q4_K || Dtype == CK_Q5_K || Dtype == CK_Q6_K;
  static constexpr bool has_minimum =
      Dtype == CK_Q4_1 || Dtype == CK_Q5_1 || Dtype == CK_Q4_K || Dtype == CK_Q5_K;
  static constexpr int bits = Dtype == CK_Q8_0                                           ? 8
                              : Dtype == CK_Q6_K                                         ? 6
                              : Dtype == CK_Q5_0 || Dtype == CK_Q5_1 || Dtype == CK_Q5_K ? 5
                                                                                         : 4;
  static constexpr int runs = is_k ? 8 : 1;
  /// The parts of a run that have a scale of their own.
  static constexpr int parts = Dtype == CK_Q6_K ? 2 : 1;

  static constexpr int64_t dmin_offset = lanes * sizeof(uint16_t);
  static constexpr int64_t sub_scales_offset = (has_minimum ? 2 : 1) * dmin_offset;
  static constexpr int64_t codes_offset = sub_scales_offset + (!is_k         ? 0
                                                               : has_minimum ? 3
                                                                             : 4) *
                                                                  sizeof(Words);
  static constexpr int64_t run_bytes = bits * sizeof(Words);
  static constexpr int64_t block_bytes = codes_offset + runs * run_bytes;
};

/// Calls `body.operator()<Dtype>()` for a quantised dtype.
inline void with_quantized(ck_dtype dtype, const auto& body) {
  [&]<ck_dtype... All>(std::integer_sequence<ck_dtype, All...>) {
    ((dtype == All ? body.template operator()<All>() : void()), ...);
  }(std::integer_sequence<ck_dtype, CK_Q8_0, CK_Q4_0, CK_Q4_1, CK_Q5_0, CK_Q5_1, CK_Q4_K, CK_Q5_K,
                          CK_Q6_K>());
}

/// The factors of one run, for each row of a panel: weight = scale * (code - zero point) - minimum.
struct RunScales {
  Vec of_part[2];
  Vec minimum;
};

/// Word j has codes 4j to 4j + 3 of each row of a panel.
struct RunCodes {
  Words words[words_per_run];
};

inline Words load_words(const std::byte* from, int index) {
  Words words;
  std::memcpy(&words, from + index * sizeof words, sizeof words);
  return words;
}

template <ck_dtype Dtype>
inline RunScales unpack_scales(const std::byte* block, int run) {
  using F = Format<Dtype>;
  const Vec d = load_fp16(reinterpret_cast<const uint16_t*>(block));
  RunScales scales{{d, d}, splat(0)};
  if constexpr (F::has_minimum)
    scales.minimum = load_fp16(reinterpret_cast<const uint16_t*>(block + F::dmin_offset));
  const std::byte* const sub = block + F::sub_scales_offset;
  if constexpr (F::is_k && F::has_minimum) {
    // A word with a nibble for each run, which is the minimum's low bits. Then a byte for each run: the
    // minimum's top two bits, above the scale.
    const Words byte = load_bytes(sub + sizeof(Words) + run * lanes);
    scales.of_part[0] = d * to_floats(byte & 63);
    scales.minimum = scales.minimum * to_floats((load_words(sub, 0) >> (4 * run) & 15) | (byte >> 2 & 48));
  } else if constexpr (F::is_k) {
    // A byte for each part.
    unrolled<2>(
        [&](int part) { scales.of_part[part] = d * to_floats(load_bytes(sub + (2 * run + part) * lanes)); });
  }
  return scales;
}

/// Four words of 6-bit codes are stored in three. The first three are the low bits of the bytes, and this
/// gives the fourth. Each of its bits meets one top bit, which packing sets to cancel whatever else lands
/// there: that spares a mask for each word.
template <class Word>
[[gnu::always_inline]] inline Word fourth_word(Word first, Word second, Word third) {
  return (first >> 2 ^ second >> 4 ^ third >> 6) & 0x3F3F3F3FU;
}

// For 4 and 5 bits, four words hold the low nibbles, of word j beside those of word j + 4. A word after them
// holds the fifth bits of word 0, then of word 1, and so on, from the bottom of each byte up.
template <ck_dtype Dtype>
[[gnu::always_inline]] inline Words unpack_word(const std::byte* block, int run, int j) {
  using F = Format<Dtype>;
  const std::byte* const from = block + F::codes_offset + run * F::run_bytes;
  if constexpr (F::bits == 8) {
    return load_words(from, j);
  } else if constexpr (F::bits == 6) {
    const int first = j / 4 * 3;
    if (j % 4 < 3) return load_words(from, first + j % 4) & 0x3F3F3F3FU;
    return fourth_word(load_words(from, first), load_words(from, first + 1), load_words(from, first + 2));
  } else {
    const Words low = load_words(from, j % 4) >> (j / 4 * 4) & 0x0F0F0F0FU;
    if constexpr (F::bits == 4) return low;
    const Words high = load_words(from, 4);
    return low | ((j > 4 ? high >> (j - 4) : high << (4 - j)) & 0x10101010U);
  }
}

template <ck_dtype Dtype>
inline RunCodes unpack_codes(const std::byte* block, int run) {
  RunCodes codes;
  unrolled<words_per_run>([&](int j) { codes.words[j] = unpack_word<Dtype>(block, run, j); });
  return codes;
}

/// The bytes of one panel of a quantised matrix.
inline int64_t quantized_panel_bytes(const ck_tensor* matrix) {
  return columns(matrix) / ck_block_elements(matrix->dtype) * ck_block_bytes(matrix->dtype) * lanes;
}

extern const ck_layout quantized_layout;

}  // namespace ck::simd
