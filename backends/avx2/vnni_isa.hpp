// AVX-VNNI, which Intel's CPUs have since Alder Lake, and AMD's since Zen 5.
#pragma once

#include <ckernel/backend.h>

#include "isa.hpp"

namespace ck::simd {

inline constexpr ck_features vnni_features = CK_CPU_AVX_VNNI;

/// In each lane, `sums` plus four unsigned bytes times four signed ones. Without {vex} it would be encoded
/// for AVX-512. As assembly it needs no compiler flag, which could bring VNNI into an inline function that
/// the linker then shares with the code that Haswell runs.
inline Words dot_bytes(Words sums, Words a, Words b) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
  return sums;
}

}  // namespace ck::simd
