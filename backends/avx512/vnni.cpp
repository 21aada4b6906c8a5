// Quantised products for CPUs with VNNI, whose dot product goes straight to 32 bits.
#include "vnni.hpp"

#include "simd/quantized_product.hpp"

namespace ck::avx512 {
namespace {

using namespace simd;

struct WordSums {
  template <int Bits, int Count>
  static Words of(const Words* codes, const int8_t* inputs) {
    Words total{};
    unrolled<Count>([&](int j) { total = dot_bytes(total, codes[j], splat_codes(inputs + 4 * j)); });
    return total;
  }
};

}  // namespace

void multiply_with_vnni(const QuantizedProduct& product) { multiply_on_vectors<WordSums>(product); }

constinit const LinearKernels vnni_products =
    quantized_kernels<multiply_with_vnni>({"vnni_linear", "vnni_gated_linear", "vnni_qkv_linear"},
                                          {.features = vnni_features, .priority = backend_priority + 10});

}  // namespace ck::avx512
