// The `grid_dtypes`. They stay as small as they are in a file, and a block is unpacked each time it is used.
#pragma once

#include "simd/products/quantized/format.hpp"

namespace ck::simd {

inline constexpr int runs_per_grid_block = 8;

void pack_grid_panel(const ck_tensor* band, std::byte* panel);
/// It gives runs of the form of `any_grid`, and leaves the minimums as they are.
Unpacker grid_unpacker(ck_dtype dtype);

}  // namespace ck::simd
