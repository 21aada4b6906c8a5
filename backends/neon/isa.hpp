// The vector type that backends/simd is written over, for the Advanced SIMD of Armv8.0.
#pragma once

#include <arm_neon.h>

#include <cstdint>
#include <cstring>

namespace ck::simd {

inline constexpr int64_t backend_priority = 100;
inline constexpr int lanes = 4;
inline constexpr int vector_registers = 32;
/// Whether widening a weight takes a turn from the multiplications.
inline constexpr bool widening_costs_fma = true;

/// Has + - * and / lane by lane.
using Vec = float32x4_t;
/// Has the integer operators, lane by lane.
using Words = uint32x4_t;

inline Vec splat(float value) { return vdupq_n_f32(value); }
inline Vec load(const float* from) { return vld1q_f32(from); }
inline void store(float* to, Vec value) { vst1q_f32(to, value); }

/// There are no masked loads and stores, and a copy of unknown size would be a call.
template <class Element>
[[gnu::always_inline]] inline void copy_lanes(void* to, const void* from, int count) {
  if (count >= lanes) {
    std::memcpy(to, from, lanes * sizeof(Element));
    return;
  }
#pragma GCC unroll 3
  for (int i = 0; i < lanes - 1; ++i) {
    if (i < count)
      std::memcpy(static_cast<Element*>(to) + i, static_cast<const Element*>(from) + i, sizeof(Element));
  }
}

/// These touch only `count` elements; the other lanes load as zero.
inline Vec load_first(const float* from, int count) {
  Vec value = splat(0);
  copy_lanes<float>(&value, from, count);
  return value;
}
inline void store_first(float* to, Vec value, int count) { copy_lanes<float>(to, &value, count); }
/// The first `count` lanes of `value`, and zero in the others.
inline Vec keep_first(Vec value, int count) {
  return Vec(Words(value) & vcltq_s32(int32x4_t{0, 1, 2, 3}, vdupq_n_s32(count)));
}

inline Vec load_fp16(const uint16_t* from) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from))); }
inline void store_fp16(uint16_t* to, Vec value) { vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(value))); }

/// These touch only `count` elements. Storing rounds as ck_fp32_to_bf16 does.
inline Vec load_bf16(const uint16_t* from, int count) {
  uint16x4_t narrow = vdup_n_u16(0);
  copy_lanes<uint16_t>(&narrow, from, count);
  return Vec(vshll_n_u16(narrow, 16));
}
inline void store_bf16(uint16_t* to, Vec value, int count) {
  const auto bits = Words(value);
  const Words rounded = bits + (bits >> 16 & 1) + 0x7FFF;
  const uint16x4_t narrow = vshrn_n_u32(vbslq_u32(vceqq_f32(value, value), rounded, bits | 0x400000), 16);
  copy_lanes<uint16_t>(to, &narrow, count);
}

/// Of 2 * lanes bf16 values, those at even places and those at odd places.
inline void load_bf16_pairs(const uint16_t* from, Vec& even, Vec& odd) {
  // On some cores only half of the vector units can shift.
  const uint16x8_t pairs = vld1q_u16(from);
  even = Vec(vtrn1q_u16(vdupq_n_u16(0), pairs));
  odd = Vec(vtrn2q_u16(vdupq_n_u16(0), pairs));
}

/// a * b + c, rounded once.
inline Vec fma(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
inline Vec if_less(Vec a, Vec b, Vec then, Vec otherwise) {
  return vbslq_f32(vcltq_f32(a, b), then, otherwise);
}
/// Both give `b` where either is NaN, which neither fmax nor fmaxnm does.
inline Vec max(Vec a, Vec b) { return if_less(b, a, a, b); }
inline Vec min(Vec a, Vec b) { return if_less(a, b, a, b); }
inline Vec sqrt(Vec value) { return vsqrtq_f32(value); }
inline Vec round(Vec value) { return vrndnq_f32(value); }

/// 2^exponent for whole exponents from -126 to 127, and zero for -127.
inline Vec power_of_two(Vec exponent) { return Vec((Words(vcvtq_s32_f32(exponent)) + 127) << 23); }

inline void restore_float_mode(uint32_t mode) {
  asm volatile("msr fpcr, %0" : : "r"(uint64_t{mode}) : "memory");
}
/// Has this thread take subnormals for zero, until restore_float_mode gets the result.
inline uint32_t flush_subnormals() {
  constexpr uint32_t flush_to_zero = 1U << 24;
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  restore_float_mode(static_cast<uint32_t>(mode) | flush_to_zero);
  return static_cast<uint32_t>(mode);
}

inline float first_lane(Vec value) { return vgetq_lane_f32(value, 0); }

/// Combines all lanes, in a fixed order.
inline float reduce(Vec value, auto combine) {
  value = combine(value, vextq_f32(value, value, 2));
  return first_lane(combine(value, vrev64q_f32(value)));
}

/// The low halves of two vectors side by side, and their high halves.
inline Vec low_halves(Vec a, Vec b) { return Vec(vzip1q_f64(float64x2_t(a), float64x2_t(b))); }
inline Vec high_halves(Vec a, Vec b) { return Vec(vzip2q_f64(float64x2_t(a), float64x2_t(b))); }

/// Lane j of vector i changes places with lane i of vector j.
[[gnu::always_inline]] inline void transpose(Vec (&rows)[lanes]) {
  const Vec even[] = {vtrn1q_f32(rows[0], rows[1]), vtrn1q_f32(rows[2], rows[3])};
  const Vec odd[] = {vtrn2q_f32(rows[0], rows[1]), vtrn2q_f32(rows[2], rows[3])};
  rows[0] = low_halves(even[0], even[1]);
  rows[1] = low_halves(odd[0], odd[1]);
  rows[2] = high_halves(even[0], even[1]);
  rows[3] = high_halves(odd[0], odd[1]);
}

/// One signed byte for each lane.
inline Words load_bytes(const void* from) {
  uint32_t bytes = 0;
  std::memcpy(&bytes, from, sizeof bytes);
  return Words(vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u32(vdup_n_u32(bytes))))));
}
/// Takes the lanes as signed.
inline Vec to_floats(Words value) { return vcvtq_f32_s32(int32x4_t(value)); }
/// 16 bytes, for `look_up`. It replaces each byte, which must be below 16, by that byte of the table.
inline Words load_table(const void* from) { return Words(vld1q_u8(static_cast<const uint8_t*>(from))); }
inline Words look_up(Words table, Words places) {
  return Words(vqtbl1q_u8(uint8x16_t(table), uint8x16_t(places)));
}
/// `table[index]` in each lane.
inline Words gather(const uint32_t* table, Words index) {
  return Words{table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
}
/// The fp16 value in the low half of each lane. The high half must be zero.
inline Vec low_fp16(Words value) { return vcvt_f32_f16(vreinterpret_f16_u16(vmovn_u32(value))); }
/// The fp16 values in the first half of the bytes, and those in the second.
inline void widen_fp16(Words halves, Vec& first, Vec& second) {
  const float16x8_t values = vreinterpretq_f16_u32(halves);
  first = vcvt_f32_f16(vget_low_f16(values));
  second = vcvt_high_f32_f16(values);
}
/// Nothing needs holding in its register: every integer product here accumulates, so no sum can be regrouped.
inline void pin(const auto& /*value*/) {}
/// For whole numbers from -127 to 127.
inline void store_int8(int8_t* to, Vec value) {
  const int16x4_t shorts = vmovn_s32(vcvtq_s32_f32(value));
  const int8x8_t bytes = vmovn_s16(vcombine_s16(shorts, shorts));
  std::memcpy(to, &bytes, lanes);
}

}  // namespace ck::simd
