// Quantised products for CPUs without VNNI.
#include "simd/experts/quantized_method.hpp"
#include "simd/products/quantized/product.hpp"
#include "x86/k_products.hpp"
#include "x86/opposed.hpp"
#include "x86/short_sums.hpp"

namespace ck::x86 {
namespace {

void multiply_quantized(const QuantizedProduct& product) {
  if (is_in(k_dtypes, product.b_dtype))
    return with_dtype<k_dtypes>(product.b_dtype, [&]<ck_dtype Dtype>() { multiply_k_quant<Dtype>(product); });
  const int64_t rest = product.rows % strip_rows;
  const int64_t opposed =
      !reads_wide_runs(product.b_dtype) ? 0 : product.rows - (rest < least_opposed_rows ? rest : 0);
  if (opposed == 0) return multiply_on_vectors<ShortSums, (coded_dtypes & ~k_dtypes)>(product);
  QuantizedProduct part = product;
  part.rows = opposed;
  with_dtype<wide_dtypes>(product.b_dtype, [&]<ck_dtype Dtype>() { OpposedStrips<Dtype>::multiply(part); });
  part.rows = product.rows - opposed;
  part.a += opposed * product.runs;
  part.second_a += opposed * product.runs * wide_forms.run_bytes;
  part.c += opposed * product.c_stride;
  if (part.rows > 0) multiply_quantized(part);
}

}  // namespace
}  // namespace ck::x86

namespace ck::simd {

constinit const LinearKernels quantized_products =
    quantized_kernels<x86::multiply_quantized, x86::wide_forms>(
        {"quantized_linear", "quantized_gated_linear", "quantized_qkv_linear"},
        {.priority = backend_priority});

constinit const ck_kernel moe =
    quantized_moe_kernel<x86::multiply_quantized, x86::wide_forms>({.priority = backend_priority});

}  // namespace ck::simd
