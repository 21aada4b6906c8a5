// A panel's block of one of the `coded_dtypes`:
//   d, then dmin for a dtype with a minimum        a vector of fp16 each; for mxfp4 a byte of exponent
//   sub-scales, for a block of several runs        6, 12 or 16 bytes for each row
//   for each run, its fields                       a vector of words for each bit of a field
#pragma once

#include "simd/products/quantized/format.hpp"

namespace ck::simd {

/// How a block holds its sub-scales.
enum class SubScales {
  none = 0,
  /// One of 6 bits for each run. They and d share two words, each with a byte of d below four of them.
  single = 6,
  /// Two of 6 bits for each run. A word has a nibble for each run, which is the second one's low bits. Then
  /// comes a byte for each run: the second one's top two bits, above the first.
  paired = 12,
  /// A byte for each half of a run.
  bytes = 16
};

template <ck_dtype Dtype>
struct Format : RunForm<Dtype> {
  /// Whether a field is a place in a table of levels.
  static constexpr bool has_table = is_in(set_of<CK_IQ4_NL, CK_IQ4_XS, CK_MXFP4>, Dtype);
  static constexpr int field_bits = has_table ? 4 : Dtype == CK_Q3_K ? 3 : RunForm<Dtype>::bits;
  static constexpr SubScales sub_scales = Dtype == CK_IQ4_XS ? SubScales::single
                                          : is_in(set_of<CK_Q3_K, CK_Q4_K, CK_Q5_K>, Dtype)
                                              ? SubScales::paired
                                          : is_in(set_of<CK_Q2_K, CK_Q6_K>, Dtype) ? SubScales::bytes
                                                                                   : SubScales::none;
  static constexpr int runs = sub_scales == SubScales::none ? 1 : 8;

  static constexpr int64_t dmin_offset = lanes * (Dtype == CK_MXFP4 ? 1 : sizeof(uint16_t));
  static constexpr int64_t sub_scales_offset = (RunForm<Dtype>::has_minimum ? 2 : 1) * dmin_offset;
  static constexpr int64_t codes_offset = sub_scales_offset + static_cast<int>(sub_scales) * lanes;
  static constexpr int64_t run_bytes = field_bits * sizeof(Words);
  static constexpr int64_t block_bytes = codes_offset + runs * run_bytes;
};

template <ck_dtype Dtype>
inline Vec unpack_d(const std::byte* block) {
  if constexpr (Dtype == CK_MXFP4) {
    // The byte is signed. The two subnormal scales become zero, as they would slow a product.
    return max(std::bit_cast<Vec>((load_bytes(block) + 127) << 23), splat(0));
  } else if constexpr (Format<Dtype>::sub_scales == SubScales::single) {
    // Its sub-scales are read at the top of a word.
    return low_fp16((load_words(block, 0) & 255) | (load_words(block, 1) & 255) << 8) * splat(0x1p-26F);
  } else {
    const Vec d = load_fp16(reinterpret_cast<const uint16_t*>(block));
    return Dtype == CK_Q3_K ? d * splat(0.125F) : d;
  }
}

struct PairedSubScales {
  /// Has other bits above its six.
  Words first;
  Words second;
};

/// Each row's byte of a run fills its lane, which so has the first sub-scale in both halves too.
inline PairedSubScales unpack_paired(const std::byte* sub_scales, int run) {
  Words places{};
  unrolled<lanes>([&](int lane) { places[lane] = each_byte(lane); });
  const Words bytes = look_up(load_table(sub_scales + sizeof(Words) + run * lanes), places);
  return {bytes, (load_words(sub_scales, 0) >> (4 * run) & 15) | (bytes >> 2 & 48)};
}

template <ck_dtype Dtype>
inline RunScales unpack_scales(const std::byte* block, int run) {
  using F = Format<Dtype>;
  const Vec d = unpack_d<Dtype>(block);
  const Vec dmin =
      F::has_minimum ? load_fp16(reinterpret_cast<const uint16_t*>(block + F::dmin_offset)) : splat(0);
  RunScales scales{{d, d}, {dmin, dmin}};
  const std::byte* const sub = block + F::sub_scales_offset;
  if constexpr (F::sub_scales == SubScales::single) {
    scales.of_part[0] = d * to_floats(load_words(block, run >> 2) << (6 * (run & 3)) & 0xFC000000U);
  } else if constexpr (F::sub_scales == SubScales::paired) {
    const auto [first, second] = unpack_paired(sub, run);
    scales.of_part[0] = d * to_floats((first & 63) - (F::has_minimum ? 0 : 32));
    if constexpr (F::has_minimum) {
      scales.minimum[0] = dmin * to_floats(second);
    } else {
      scales.of_part[1] = d * to_floats(second - 32);
    }
  } else if constexpr (F::sub_scales == SubScales::bytes) {
    unrolled<2>([&](int part) {
      const Words byte = load_bytes(sub + (2 * run + part) * lanes);
      scales.of_part[part] = d * to_floats(F::has_minimum ? byte & 15 : byte);
      if constexpr (F::has_minimum) scales.minimum[part] = dmin * to_floats(byte >> 4 & 15);
    });
  }
  return scales;
}

/// Four words of 6-bit fields are stored in three. The first three are the low bits of the bytes, and this
/// gives the fourth. Each of its bits meets one top bit, which packing sets to cancel whatever else lands
/// there: that spares a mask for each word. The top two bits of the result's bytes mean nothing.
template <class Word>
[[gnu::always_inline]] inline Word fourth_word(Word first, Word second, Word third) {
  return first >> 2 ^ second >> 4 ^ third >> 6;
}

// For 4 and 5 bits, four words hold the low nibbles, of word j beside those of word j + 4. A word after them
// holds the fifth bits of word 0, then of word 1, and so on, from the bottom of each byte up. Two words of 3
// bits are stored as one of 6. Places in a table, and fields of 2 bits, fill each byte from the bottom up.
template <ck_dtype Dtype>
[[gnu::always_inline]] inline Words unpack_fields(const std::byte* block, int run, int j) {
  using F = Format<Dtype>;
  const std::byte* const from = block + F::codes_offset + run * F::run_bytes;
  const auto six_bits = [from](int word) __attribute__((always_inline)) {
    const int first = word / 4 * 3;
    if (word % 4 < 3) return load_words(from, first + word % 4);
    return fourth_word(load_words(from, first), load_words(from, first + 1), load_words(from, first + 2));
  };
  if constexpr (F::field_bits == 8) {
    return load_words(from, j);
  } else if constexpr (F::field_bits == 6) {
    return six_bits(j) & each_byte(63);
  } else if constexpr (F::field_bits == 3) {
    return six_bits(j / 2) >> (j % 2 * 3) & each_byte(7);
  } else if constexpr (F::field_bits == 2) {
    return load_words(from, j / 4) >> (j % 4 * 2) & each_byte(3);
  } else if constexpr (F::has_table) {
    return load_words(from, j / 2) >> (j % 2 * 4) & each_byte(15);
  } else {
    const Words low = load_words(from, j % 4) >> (j / 4 * 4) & each_byte(15);
    if constexpr (F::field_bits == 4) return low;
    const Words high = load_words(from, 4);
    return low | ((j > 4 ? high >> (j - 4) : high << (4 - j)) & each_byte(16));
  }
}

/// The codes of q3_k are eight times its fields, so that they share the zero point of q6_k.
template <ck_dtype Dtype>
[[gnu::always_inline]] inline Words unpack_word(const std::byte* block, int run, int j) {
  using F = Format<Dtype>;
  const Words fields = unpack_fields<Dtype>(block, run, j);
  if constexpr (F::has_table) {
    return look_up(codes_of_levels<Dtype>(Dtype == CK_MXFP4 ? ck_detail_mxfp4_levels : ck_detail_iq4_levels),
                   fields);
  } else {
    return fields << (F::bits - F::field_bits);
  }
}

}  // namespace ck::simd
