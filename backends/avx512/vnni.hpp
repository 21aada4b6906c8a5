#pragma once

#include "simd/products/quantized/linear.hpp"

namespace ck::avx512 {

extern const simd::LinearKernels vnni_products;

inline constexpr auto kernels = sdk::join(vnni_products.all(), simd::kernels);

}  // namespace ck::avx512
