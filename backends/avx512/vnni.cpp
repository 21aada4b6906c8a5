// Quantised products for CPUs with VNNI, whose dot product goes straight to 32 bits.
#include "vnni.hpp"

#include "simd/products/quantized/product.hpp"

namespace ck::avx512 {
namespace {

using namespace simd;

template <int Bits>
struct WordSums {
  static constexpr bool wide = false;
  static constexpr int chain = run_length;

  static Words multiply_add(Words sum, Words weights, Words inputs) {
    return dot_bytes(sum, weights, inputs);
  }
  static Words begin(const auto& dot, Words weights, Words inputs) {
    return dot_bytes(dot(), weights, inputs);
  }
  static Words end(const auto& /*dot*/, Words sum) { return sum; }
};

}  // namespace

constinit const LinearKernels vnni_products = quantized_kernels<multiply_on_vectors<WordSums>>(
    {"vnni_linear", "vnni_gated_linear", "vnni_qkv_linear"},
    {.features = vnni_features, .priority = backend_priority + 10});

}  // namespace ck::avx512
