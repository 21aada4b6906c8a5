// Quantised products for CPUs with VNNI, whose dot product goes straight to 32 bits.
#include "x86/vnni.hpp"

#include "simd/experts/quantized_method.hpp"
#include "simd/products/quantized/product.hpp"
#include "x86/word_sums.hpp"

namespace ck::x86 {

constinit const LinearKernels vnni_products = quantized_kernels<multiply_on_vectors<WordSums>>(
    {"vnni_linear", "vnni_gated_linear", "vnni_qkv_linear"},
    {.features = vnni_features, .priority = backend_priority + 10});

constinit const ck_kernel vnni_moe = quantized_moe_kernel<multiply_on_vectors<WordSums>>(
    {.name = "vnni_moe", .features = vnni_features, .priority = backend_priority + 10});

}  // namespace ck::x86
