// Quantised products for CPUs with VNNI, whose dot product goes straight to 32 bits.
#include "vnni.hpp"

#include "simd/experts/quantized_method.hpp"
#include "simd/products/quantized/product.hpp"

namespace ck::avx512 {
namespace {

using namespace simd;

template <ck_dtype Dtype, bool FewRows>
struct WordSums : PlainDot<Dtype> {
  static Words multiply_add(Words sum, Words codes, Words inputs) { return dot_bytes(sum, codes, inputs); }
  static Words begin(const auto& dot, Words codes, Words inputs) { return dot_bytes(dot(), codes, inputs); }
};

}  // namespace

constinit const LinearKernels vnni_products = quantized_kernels<multiply_on_vectors<WordSums>>(
    {"vnni_linear", "vnni_gated_linear", "vnni_qkv_linear"},
    {.features = vnni_features, .priority = backend_priority + 10});

using VnniExperts = QuantizedExperts<multiply_on_vectors<WordSums>, false>;
constinit const ck_kernel vnni_moe = moe_kernel < VnniExperts::method_for,
                          floats | VnniExperts::weights > ({.name = "vnni_moe",
                                                            .features = vnni_features,
                                                            .priority = backend_priority + 10});

}  // namespace ck::avx512
