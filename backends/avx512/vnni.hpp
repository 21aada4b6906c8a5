#pragma once

#include "simd/products/quantized/linear.hpp"

namespace ck::avx512 {

extern const simd::LinearKernels vnni_products;
extern const ck_kernel vnni_moe;

inline constexpr auto kernels = sdk::join(vnni_products.all(), std::array{&vnni_moe}, simd::kernels);

}  // namespace ck::avx512
