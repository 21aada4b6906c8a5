// The values of a row-major matrix that is kept in fp16 or in a quantised dtype.
#pragma once

#include "simd/kernels.hpp"

namespace ck::simd {

/// The bytes of a whole number of blocks.
inline int64_t bytes_of_elements(ck_dtype dtype, int64_t count) {
  return (ck_block_elements(dtype) == 1 ? count : count / ck_block_elements(dtype)) * ck_block_bytes(dtype);
}

/// Writes `count` values of a row, from column `first` on. For a quantised dtype both are whole runs, and
/// the values are exactly those of ck_decode_run.
void widen_row(ck_dtype dtype, const void* stored, int64_t first, int64_t count, float* out);

}  // namespace ck::simd
