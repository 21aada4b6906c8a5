#pragma once

#include "simd/kernels.hpp"

namespace ck::x86 {

/// They ask for VNNI on top of their backend's features, and outrank its other kernels.
extern const simd::LinearKernels vnni_products;
extern const ck_kernel vnni_moe;

inline constexpr auto vnni_kernels = sdk::join(vnni_products.all(), std::array{&vnni_moe});
inline constexpr auto kernels = sdk::join(vnni_kernels, simd::kernels);

}  // namespace ck::x86
