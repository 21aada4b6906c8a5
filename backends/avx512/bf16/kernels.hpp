// Products with bf16 weights by vdpbf16ps, for the CPUs on which that is faster than FMA.
#pragma once

#include "bf16_isa.hpp"
#include "simd/kernels.hpp"

namespace ck::avx512 {

extern const simd::LinearKernels bf16_products;
extern const ck_kernel bf16_embedding, bf16_moe;

inline constexpr auto bf16_kernels = sdk::join(bf16_products.all(), std::array{&bf16_embedding, &bf16_moe});

/// Completes one of them. They share a layout, so all must be chosen or none.
constexpr ck_kernel on_pairs(ck_kernel kernel) {
  kernel.features = simd::fast_bf16_features;
  kernel.priority = simd::backend_priority + 20;
  kernel.flags |= CK_KERNEL_BATCH_INVARIANT;
  return kernel;
}

}  // namespace ck::avx512
