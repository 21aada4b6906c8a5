// The AMX instructions, and a conversion that only their kernels need. They round to nearest even, and take
// subnormals for zero. GCC's tile intrinsics do not declare all the memory that they read, so that the
// optimiser may drop the stores before them. Hence the assembly, with its clobbers.
#pragma once

#include "isa.hpp"
#include "tile_config.hpp"

namespace ck::amx {

inline void configure_tiles(const TileConfig& config) {
  asm volatile("ldtilecfg %0" ::"m"(config) : "memory");
}
inline void release_tiles() { asm volatile("tilerelease" ::: "memory"); }

/// The tile registers. Their content lasts no longer than this object. Strides are in bytes.
struct Tiles {
  template <int Tile>
  void zero() {
    asm volatile("tilezero %%tmm%c0" ::"i"(Tile));
  }
  template <int Tile>
  void load(const void* from, int64_t stride) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" ::"r"(from), "r"(stride), "i"(Tile) : "memory");
  }
  /// Loads data that need not stay in L1.
  template <int Tile>
  void stream(const void* from, int64_t stride) {
    asm volatile("tileloaddt1 (%0,%1,1), %%tmm%c2" ::"r"(from), "r"(stride), "i"(Tile) : "memory");
  }
  template <int Tile>
  void store(void* to, int64_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" ::"r"(to), "r"(stride), "i"(Tile) : "memory");
  }
  /// C[m, n] += the sum over k of A[m, k] * B[k / 2, n, k % 2], for bf16 in A and B and fp32 in C.
  template <int C, int A, int B>
  void multiply_bf16() {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"i"(C), "i"(A), "i"(B));
  }
};

/// Lane by lane, `even` and then `odd` as bf16.
inline void store_pairs(uint16_t* to, simd::Vec even, simd::Vec odd) {
  const simd::Words lane{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const auto order = __m512i(lane | (lane + simd::lanes) << 16);
  const auto narrow = reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(odd, even));
  _mm512_storeu_si512(to, _mm512_permutexvar_epi16(order, narrow));
}

}  // namespace ck::amx
