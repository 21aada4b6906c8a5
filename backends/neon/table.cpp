#include "paired_runs.hpp"
#include "products.hpp"
#include "simd/experts/quantized_method.hpp"

namespace ck::simd {

constinit const LinearKernels quantized_products = quantized_kernels<neon::multiply_on_baseline>(
    {"quantized_linear", "quantized_gated_linear", "quantized_qkv_linear"}, {.priority = backend_priority});
constinit const ck_kernel moe =
    quantized_moe_kernel<neon::multiply_on_baseline>({.priority = backend_priority});

}  // namespace ck::simd

namespace ck::neon {
namespace {

constexpr ck_features i8mm_features = CK_CPU_DOTPROD | CK_CPU_I8MM;

constexpr LinearKernels dotprod_products =
    quantized_kernels<multiply_on_dotprod>({"dotprod_linear", "dotprod_gated_linear", "dotprod_qkv_linear"},
                                           {.features = CK_CPU_DOTPROD, .priority = backend_priority + 10});
constexpr ck_kernel dotprod_moe = quantized_moe_kernel<multiply_on_dotprod>(
    {.name = "dotprod_moe", .features = CK_CPU_DOTPROD, .priority = backend_priority + 10});

constexpr LinearKernels i8mm_products = quantized_kernels<multiply_on_i8mm, paired_forms>(
    {"i8mm_linear", "i8mm_gated_linear", "i8mm_qkv_linear"},
    {.features = i8mm_features, .priority = backend_priority + 20});
constexpr ck_kernel i8mm_moe = quantized_moe_kernel<multiply_on_i8mm, paired_forms>(
    {.name = "i8mm_moe", .features = i8mm_features, .priority = backend_priority + 20});

constexpr auto all_kernels =
    join(i8mm_products.all(), dotprod_products.all(), std::array{&i8mm_moe, &dotprod_moe}, kernels);

}  // namespace
}  // namespace ck::neon

namespace ck {

extern constinit const ck_backend backend_table = sdk::describe(
    neon::all_kernels,
    {.name = "neon", .description = "128-bit vector kernels for 64-bit Arm", .features = CK_CPU_NEON});

}  // namespace ck
