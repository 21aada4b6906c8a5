// AVX-512 BF16. It rounds to nearest even, and takes subnormals for zero. As assembly it needs no compiler
// flag, which could bring it into the code that Skylake runs.
#pragma once

#include <cstring>

#include "isa.hpp"

namespace ck::simd {

/// Where products are faster with these than with FMA.
inline constexpr ck_features fast_bf16_features = CK_CPU_AVX512_BF16 | CK_CPU_FAST_AVX512_BF16;

/// Two bf16 values in each lane.
using Pairs = __m512i;

inline Pairs load_pairs(const uint16_t* from) { return _mm512_loadu_si512(from); }
inline Pairs splat_pair(const uint16_t* from) {
  int32_t pair = 0;
  std::memcpy(&pair, from, sizeof pair);
  return _mm512_set1_epi32(pair);
}
/// In each lane, `sums` plus the two products.
inline Vec dot_pairs(Vec sums, Pairs a, Pairs b) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  return sums;
}

/// Stores `low` and then `high` as bf16.
inline void store_narrowed(uint16_t* to, Vec low, Vec high) {
  __m512i narrow;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(narrow) : "v"(low), "v"(high));
  _mm512_storeu_si512(to, narrow);
}

}  // namespace ck::simd
