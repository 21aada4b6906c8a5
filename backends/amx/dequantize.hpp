// Quantised weights as bf16 panels. Every run has its own scales, so int8 tiles would have to hand their
// sums to the vector unit after each half of a step, which is slower than VNNI.
#pragma once

#include "simd/products/row_sums.hpp"

namespace ck::amx {

/// Makes panels of some rows of a matrix in simd::quantized_layout, over a tile's part of the depth.
void dequantize(const ck_tensor* matrix, simd::Columns wanted, const simd::Tile& tile, uint16_t* panels);

}  // namespace ck::amx
