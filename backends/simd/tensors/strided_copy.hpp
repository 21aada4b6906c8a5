// Copying between any two strided arrangements of a block: all the packing that a tensor operation needs.
#pragma once

#include <span>

#include "simd/kernels.hpp"

namespace ck::simd {

/// One loop of a copy. The strides are in elements.
struct CopyLoop {
  int64_t size;
  int64_t from;
  int64_t to;
};

/// An fp32 or bf16 element, and those after it.
struct Place {
  void* data;
  ck_dtype dtype;
};

/// Which of the two is slower to reach. It is gone through in the order of its addresses.
enum class Far { source, target };

/// The loops may be in any order, and are left changed. No element of the target may come up twice.
void copy_strided(std::span<CopyLoop> loops, Place from, Place to, Far far);

}  // namespace ck::simd
