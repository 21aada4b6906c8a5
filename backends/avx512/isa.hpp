// The vector type that backends/simd is written over, for AVX-512 F, BW, DQ and VL.
#pragma once

// GCC 12 warns of the vectors that its own intrinsics leave undefined on purpose.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include <cstdint>

#include <ckernel/backend.h>

namespace ck::simd {

inline constexpr ck_features required_features = CK_CPU_AVX2 | CK_CPU_FMA | CK_CPU_F16C | CK_CPU_AVX512F |
                                                 CK_CPU_AVX512BW | CK_CPU_AVX512DQ | CK_CPU_AVX512VL;
inline constexpr int64_t backend_priority = 200;
inline constexpr int lanes = 16;
inline constexpr int vector_registers = 32;
/// Whether widening a weight takes a turn from the multiplications.
inline constexpr bool widening_costs_fma = true;

/// Has + - * and / lane by lane.
using Vec = __m512;

inline Vec splat(float value) { return _mm512_set1_ps(value); }
inline Vec load(const float* from) { return _mm512_loadu_ps(from); }
inline void store(float* to, Vec value) { _mm512_storeu_ps(to, value); }

inline __mmask16 first_lanes(int count) { return static_cast<__mmask16>((1U << count) - 1); }
/// These touch only `count` elements; the other lanes load as zero.
inline Vec load_first(const float* from, int count) {
  return _mm512_maskz_loadu_ps(first_lanes(count), from);
}
inline void store_first(float* to, Vec value, int count) {
  _mm512_mask_storeu_ps(to, first_lanes(count), value);
}
/// The first `count` lanes of `value`, and zero in the others.
inline Vec keep_first(Vec value, int count) { return _mm512_maskz_mov_ps(first_lanes(count), value); }

inline Vec load_fp16(const uint16_t* from) { return _mm512_cvtph_ps(_mm256_loadu_epi16(from)); }
inline void store_fp16(uint16_t* to, Vec value) {
  _mm256_storeu_epi16(to, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

/// These touch only `count` elements. Storing rounds as ck_fp32_to_bf16 does.
inline Vec load_bf16(const uint16_t* from, int count) {
  const __m512i wide = _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(first_lanes(count), from));
  return _mm512_castsi512_ps(_mm512_slli_epi32(wide, 16));
}
inline void store_bf16(uint16_t* to, Vec value, int count) {
  const __m512i bits = _mm512_castps_si512(value);
  const __m512i odd = _mm512_and_si512(_mm512_srli_epi32(bits, 16), _mm512_set1_epi32(1));
  const __m512i rounded = _mm512_add_epi32(bits, _mm512_add_epi32(odd, _mm512_set1_epi32(0x7FFF)));
  const __mmask16 nan = _mm512_cmp_ps_mask(value, value, _CMP_UNORD_Q);
  const __m512i kept = _mm512_mask_or_epi32(rounded, nan, bits, _mm512_set1_epi32(0x400000));
  _mm256_mask_storeu_epi16(to, first_lanes(count), _mm512_cvtepi32_epi16(_mm512_srli_epi32(kept, 16)));
}

/// Of 2 * lanes bf16 values, those at even places and those at odd places.
inline void load_bf16_pairs(const uint16_t* from, Vec& even, Vec& odd) {
  const __m512i pairs = _mm512_loadu_si512(from);
  even = _mm512_castsi512_ps(_mm512_slli_epi32(pairs, 16));
  odd = _mm512_castsi512_ps(_mm512_and_si512(pairs, _mm512_set1_epi32(-0x10000)));
}

/// a * b + c, rounded once.
inline Vec fma(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
/// Both give `b` where either is NaN.
inline Vec max(Vec a, Vec b) { return _mm512_max_ps(a, b); }
inline Vec min(Vec a, Vec b) { return _mm512_min_ps(a, b); }
inline Vec sqrt(Vec value) { return _mm512_sqrt_ps(value); }
inline Vec round(Vec value) {
  return _mm512_roundscale_ps(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
inline Vec if_less(Vec a, Vec b, Vec then, Vec otherwise) {
  return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), otherwise, then);
}

/// 2^exponent for whole exponents from -126 to 127, and zero for -127.
inline Vec power_of_two(Vec exponent) {
  const __m512i biased = _mm512_add_epi32(_mm512_cvtps_epi32(exponent), _mm512_set1_epi32(127));
  return _mm512_castsi512_ps(_mm512_slli_epi32(biased, 23));
}

/// Has this thread take subnormals for zero, until restore_float_mode gets the result.
inline uint32_t flush_subnormals() {
  const uint32_t mode = _mm_getcsr();
  _mm_setcsr(mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  return mode;
}
inline void restore_float_mode(uint32_t mode) { _mm_setcsr(mode); }

inline float first_lane(Vec value) { return _mm512_cvtss_f32(value); }

/// Combines all lanes, in a fixed order: each with the one 8 away, then 4, 2 and 1.
inline float reduce(Vec value, auto combine) {
  value = combine(value, _mm512_shuffle_f32x4(value, value, _MM_SHUFFLE(1, 0, 3, 2)));
  value = combine(value, _mm512_shuffle_f32x4(value, value, _MM_SHUFFLE(2, 3, 0, 1)));
  value = combine(value, _mm512_permute_ps(value, _MM_SHUFFLE(1, 0, 3, 2)));
  return first_lane(combine(value, _mm512_movehdup_ps(value)));
}

/// Lane j of vector i changes places with lane i of vector j. Four perfect shuffles do that.
[[gnu::always_inline]] inline void transpose(Vec (&rows)[lanes]) {
  const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(lanes / 2));
#pragma GCC unroll 4
  for (int width = 1; width < lanes; width *= 2) {
    Vec mixed[lanes];
#pragma GCC unroll 16
    for (int i = 0; i < lanes; ++i)
      mixed[i] = _mm512_permutex2var_ps(rows[i / 2], i % 2 == 0 ? low : high, rows[i / 2 + lanes / 2]);
#pragma GCC unroll 16
    for (int i = 0; i < lanes; ++i) rows[i] = mixed[i];
  }
}

/// Has the integer operators, lane by lane.
using Words [[gnu::vector_size(64)]] = uint32_t;

/// One signed byte for each lane.
inline Words load_bytes(const void* from) { return Words(_mm512_cvtepi8_epi32(_mm_loadu_epi8(from))); }
/// Takes the lanes as signed.
inline Vec to_floats(Words value) { return _mm512_cvtepi32_ps(__m512i(value)); }
/// Unsigned bytes times signed ones. Each pair of neighbours is summed to 16 bits, and saturates.
inline Words multiply_bytes(Words a, Words b) { return Words(_mm512_maddubs_epi16(__m512i(a), __m512i(b))); }
inline Words add_shorts(Words a, Words b) { return Words(_mm512_add_epi16(__m512i(a), __m512i(b))); }
/// Signed halves times signed ones. Each lane's two products are summed.
inline Words multiply_shorts(Words a, Words b) { return Words(_mm512_madd_epi16(__m512i(a), __m512i(b))); }
/// Each lane's halves, moved down by a byte.
inline Words high_bytes(Words value) { return Words(_mm512_srli_epi16(__m512i(value), 8)); }
/// For bytes from -127 to 127, both signed. Each pair of neighbours is summed to 16 bits.
inline Words multiply_signed_bytes(Words a, Words b) {
  const __m512i with_signs =
      _mm512_mask_sub_epi8(__m512i(b), _mm512_movepi8_mask(__m512i(a)), _mm512_setzero_si512(), __m512i(b));
  return Words(_mm512_maddubs_epi16(_mm512_abs_epi8(__m512i(a)), with_signs));
}
/// 16 bytes, for `look_up`. It replaces each byte, which must be below 16, by that byte of the table.
inline Words load_table(const void* from) { return Words(_mm512_broadcast_i32x4(_mm_loadu_epi8(from))); }
inline Words look_up(Words table, Words places) {
  return Words(_mm512_shuffle_epi8(__m512i(table), __m512i(places)));
}
/// `table[index]` in each lane. Bochs faults on some uses of the gather instruction, so this has plain loads.
inline Words gather(const uint32_t* table, Words index) {
  Words found{};
  for (int lane = 0; lane < lanes; ++lane) found[lane] = table[index[lane]];
  return found;
}
/// The fp16 value in the low half of each lane. The high half must be zero.
inline Vec low_fp16(Words value) { return _mm512_cvtph_ps(_mm512_cvtepi32_epi16(__m512i(value))); }
/// The fp16 values in the first half of the bytes, and those in the second.
inline void widen_fp16(Words halves, Vec& first, Vec& second) {
  first = _mm512_cvtph_ps(_mm512_castsi512_si256(__m512i(halves)));
  second = _mm512_cvtph_ps(_mm512_extracti64x4_epi64(__m512i(halves), 1));
}
/// Holds a value in its register. The compiler would regroup integer sums, and run out of registers.
inline void pin(auto& value) { asm volatile("" : "+v"(value)); }
/// For whole numbers from -127 to 127.
inline void store_int8(int8_t* to, Vec value) {
  _mm_storeu_epi8(to, _mm512_cvtsepi32_epi8(_mm512_cvtps_epi32(value)));
}

}  // namespace ck::simd
