#include "simd/experts/quantized_method.hpp"

namespace ck::simd {
namespace {

using VectorExperts = QuantizedExperts<multiply_quantized, true>;

}  // namespace

constinit const ck_kernel moe = moe_kernel < VectorExperts::method_for,
                          floats | VectorExperts::weights > ({.priority = backend_priority});

}  // namespace ck::simd
