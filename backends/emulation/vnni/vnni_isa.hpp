// The vnni_isa.hpp of avx2 and of avx512 in plain C++, over the vectors of either.
#pragma once

#include <ckernel/backend.h>

#include "isa.hpp"

namespace ck::simd {

inline constexpr ck_features vnni_features = 0;

[[gnu::noinline]] inline Words dot_bytes(const Words& sums, const Words& a, const Words& b) {
  Words result = sums;
  for (int i = 0; i < lanes; ++i) {
    for (int shift = 0; shift < 32; shift += 8)
      result[i] += static_cast<uint8_t>(a[i] >> shift) * static_cast<int8_t>(b[i] >> shift);
  }
  return result;
}

}  // namespace ck::simd
