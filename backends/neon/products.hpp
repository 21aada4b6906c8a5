// The quantised products, once for each integer dot product that a CPU may have. All give the same bits.
#pragma once

#include "simd/products/quantized/linear.hpp"

namespace ck::neon {

using namespace simd;

void multiply_on_baseline(const QuantizedProduct& product);
void multiply_on_dotprod(const QuantizedProduct& product);
/// It reads the input as `paired_forms` stages it.
void multiply_on_i8mm(const QuantizedProduct& product);

}  // namespace ck::neon
