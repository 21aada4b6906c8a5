// AVX-512 VNNI.
#pragma once

#include "isa.hpp"

namespace ck::simd {

inline constexpr ck_features vnni_features = CK_CPU_AVX512_VNNI;

/// In each lane, `sums` plus four unsigned bytes times four signed ones. As assembly it needs no
/// compiler flag, which could bring VNNI into the code that Skylake runs.
inline Words dot_bytes(Words sums, Words a, Words b) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  return sums;
}

}  // namespace ck::simd
