// avx512/bf16_isa.hpp in plain C++, after the pseudocode in Intel's manual.
#pragma once

#include <array>
#include <cfloat>

#include <ckernel/backend.h>

#include "isa.hpp"

namespace ck::simd {

inline constexpr ck_features fast_bf16_features = 0;

using Pairs = std::array<uint16_t, 2 * lanes>;

Pairs load_pairs(const uint16_t* from);
Pairs splat_pair(const uint16_t* from);
Vec dot_pairs(const Vec& sums, const Pairs& a, const Pairs& b);
void store_narrowed(uint16_t* to, const Vec& low, const Vec& high);

/// The arithmetic of these instructions, and of the tiles.
namespace bf16_model {

inline float flushed(float value) { return std::abs(value) < FLT_MIN ? std::copysign(0.0F, value) : value; }
inline float widened(uint16_t value) { return flushed(ck_bf16_to_fp32(value)); }

/// A product of bf16 values is exact in a double, so this is a fused multiply-add, and a quick one.
inline float add_product(float sum, float a, float b) {
  return flushed(static_cast<float>(sum + static_cast<double>(a) * b));
}

}  // namespace bf16_model
}  // namespace ck::simd
