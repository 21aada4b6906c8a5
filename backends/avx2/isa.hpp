// The vector type that backends/simd is written over, for AVX2 with FMA and F16C.
#pragma once

#include <immintrin.h>

#include <cstdint>
#include <cstring>

namespace ck::simd {

inline constexpr int64_t backend_priority = 100;
inline constexpr int lanes = 8;
inline constexpr int vector_registers = 16;
/// Whether widening a weight takes a turn from the multiplications.
inline constexpr bool widening_costs_fma = false;

/// Has + - * and / lane by lane.
using Vec = __m256;

inline Vec splat(float value) { return _mm256_set1_ps(value); }
inline Vec load(const float* from) { return _mm256_loadu_ps(from); }
inline void store(float* to, Vec value) { _mm256_storeu_ps(to, value); }

inline __m256i first_lanes(int count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
/// These touch only `count` elements; the other lanes load as zero.
inline Vec load_first(const float* from, int count) { return _mm256_maskload_ps(from, first_lanes(count)); }
inline void store_first(float* to, Vec value, int count) {
  _mm256_maskstore_ps(to, first_lanes(count), value);
}
/// The first `count` lanes of `value`, and zero in the others.
inline Vec keep_first(Vec value, int count) {
  return _mm256_and_ps(value, _mm256_castsi256_ps(first_lanes(count)));
}

inline Vec load_fp16(const uint16_t* from) {
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}
inline void store_fp16(uint16_t* to, Vec value) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

/// These touch only `count` elements. Storing rounds as ck_fp32_to_bf16 does.
inline Vec load_bf16(const uint16_t* from, int count) {
  __m128i narrow = _mm_setzero_si128();
  std::memcpy(&narrow, from, count * sizeof *from);
  return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(narrow), 16));
}
inline void store_bf16(uint16_t* to, Vec value, int count) {
  const __m256i bits = _mm256_castps_si256(value);
  const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
  const __m256i rounded = _mm256_add_epi32(bits, _mm256_add_epi32(odd, _mm256_set1_epi32(0x7FFF)));
  const __m256i nan = _mm256_castps_si256(_mm256_cmp_ps(value, value, _CMP_UNORD_Q));
  const __m256i quiet = _mm256_or_si256(bits, _mm256_set1_epi32(0x400000));
  const __m256i wide = _mm256_srli_epi32(_mm256_blendv_epi8(rounded, quiet, nan), 16);
  const __m128i narrow = _mm_packus_epi32(_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1));
  std::memcpy(to, &narrow, count * sizeof *to);
}

/// Of 2 * lanes bf16 values, those at even places and those at odd places.
inline void load_bf16_pairs(const uint16_t* from, Vec& even, Vec& odd) {
  const __m256i pairs = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  even = _mm256_castsi256_ps(_mm256_slli_epi32(pairs, 16));
  odd = _mm256_castsi256_ps(_mm256_and_si256(pairs, _mm256_set1_epi32(-0x10000)));
}

/// a * b + c, rounded once.
inline Vec fma(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
/// Both give `b` where either is NaN.
inline Vec max(Vec a, Vec b) { return _mm256_max_ps(a, b); }
inline Vec min(Vec a, Vec b) { return _mm256_min_ps(a, b); }
inline Vec sqrt(Vec value) { return _mm256_sqrt_ps(value); }
inline Vec round(Vec value) { return _mm256_round_ps(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
inline Vec if_less(Vec a, Vec b, Vec then, Vec otherwise) {
  return _mm256_blendv_ps(otherwise, then, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

/// 2^exponent for whole exponents from -126 to 127, and zero for -127.
inline Vec power_of_two(Vec exponent) {
  const __m256i biased = _mm256_add_epi32(_mm256_cvtps_epi32(exponent), _mm256_set1_epi32(127));
  return _mm256_castsi256_ps(_mm256_slli_epi32(biased, 23));
}

/// Has this thread take subnormals for zero, until restore_float_mode gets the result.
inline uint32_t flush_subnormals() {
  const uint32_t mode = _mm_getcsr();
  _mm_setcsr(mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  return mode;
}
inline void restore_float_mode(uint32_t mode) { _mm_setcsr(mode); }

inline float first_lane(Vec value) { return _mm256_cvtss_f32(value); }

/// Combines all lanes, in a fixed order.
inline float reduce(Vec value, auto combine) {
  value = combine(value, _mm256_permute2f128_ps(value, value, 1));
  value = combine(value, _mm256_permute_ps(value, _MM_SHUFFLE(1, 0, 3, 2)));
  return first_lane(combine(value, _mm256_movehdup_ps(value)));
}

/// Lane j of vector i changes places with lane i of vector j.
[[gnu::always_inline]] inline void transpose(Vec (&rows)[lanes]) {
  Vec quarters[lanes];
#pragma GCC unroll 2
  for (int i = 0; i < lanes; i += 4) {
    const Vec low[] = {_mm256_unpacklo_ps(rows[i], rows[i + 1]),
                       _mm256_unpacklo_ps(rows[i + 2], rows[i + 3])};
    const Vec high[] = {_mm256_unpackhi_ps(rows[i], rows[i + 1]),
                        _mm256_unpackhi_ps(rows[i + 2], rows[i + 3])};
    quarters[i] = _mm256_shuffle_ps(low[0], low[1], _MM_SHUFFLE(1, 0, 1, 0));
    quarters[i + 1] = _mm256_shuffle_ps(low[0], low[1], _MM_SHUFFLE(3, 2, 3, 2));
    quarters[i + 2] = _mm256_shuffle_ps(high[0], high[1], _MM_SHUFFLE(1, 0, 1, 0));
    quarters[i + 3] = _mm256_shuffle_ps(high[0], high[1], _MM_SHUFFLE(3, 2, 3, 2));
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    rows[i] = _mm256_permute2f128_ps(quarters[i], quarters[i + 4], 0x20);
    rows[i + 4] = _mm256_permute2f128_ps(quarters[i], quarters[i + 4], 0x31);
  }
}

/// Has the integer operators, lane by lane.
using Words [[gnu::vector_size(32)]] = uint32_t;

/// One signed byte for each lane.
inline Words load_bytes(const void* from) { return Words(_mm256_cvtepi8_epi32(_mm_loadu_si64(from))); }
/// Takes the lanes as signed.
inline Vec to_floats(Words value) { return _mm256_cvtepi32_ps(__m256i(value)); }
/// Unsigned bytes times signed ones. Each pair of neighbours is summed to 16 bits, and saturates.
inline Words multiply_bytes(Words a, Words b) { return Words(_mm256_maddubs_epi16(__m256i(a), __m256i(b))); }
inline Words add_shorts(Words a, Words b) { return Words(_mm256_add_epi16(__m256i(a), __m256i(b))); }
/// Signed halves times signed ones. Each lane's two products are summed.
inline Words multiply_shorts(Words a, Words b) { return Words(_mm256_madd_epi16(__m256i(a), __m256i(b))); }
/// Each lane's halves, moved down by a byte.
inline Words high_bytes(Words value) { return Words(_mm256_srli_epi16(__m256i(value), 8)); }
/// For bytes from -127 to 127, both signed. Each pair of neighbours is summed to 16 bits.
inline Words multiply_signed_bytes(Words a, Words b) {
  return Words(_mm256_maddubs_epi16(_mm256_abs_epi8(__m256i(a)), _mm256_sign_epi8(__m256i(b), __m256i(a))));
}
/// 16 bytes, for `look_up`. It replaces each byte, which must be below 16, by that byte of the table.
inline Words load_table(const void* from) {
  return Words(_mm256_broadcastsi128_si256(_mm_loadu_si128(static_cast<const __m128i*>(from))));
}
inline Words look_up(Words table, Words places) {
  return Words(_mm256_shuffle_epi8(__m256i(table), __m256i(places)));
}
/// `table[index]` in each lane.
inline Words gather(const uint32_t* table, Words index) {
  return Words(_mm256_i32gather_epi32(reinterpret_cast<const int*>(table), __m256i(index), sizeof *table));
}
/// The fp16 value in the low half of each lane. The high half must be zero.
inline Vec low_fp16(Words value) {
  const auto words = __m256i(value);
  return _mm256_cvtph_ps(_mm_packus_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)));
}
/// The fp16 values in the first half of the bytes, and those in the second.
inline void widen_fp16(Words halves, Vec& first, Vec& second) {
  first = _mm256_cvtph_ps(_mm256_castsi256_si128(__m256i(halves)));
  second = _mm256_cvtph_ps(_mm256_extracti128_si256(__m256i(halves), 1));
}
/// Holds a value in its register. The compiler would regroup integer sums, and run out of registers.
inline void pin(auto& value) { asm volatile("" : "+x"(value)); }
/// For whole numbers from -127 to 127.
inline void store_int8(int8_t* to, Vec value) {
  const __m256i words = _mm256_cvtps_epi32(value);
  const __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
  _mm_storeu_si64(to, _mm_packs_epi16(shorts, shorts));
}

}  // namespace ck::simd
