#include "sdk/encoders.hpp"
#include "simd/kernels.hpp"

namespace ck::simd {

constinit const ck_kernel pool = vector_kernel("pool", takes_pool, pool_kernel);

}  // namespace ck::simd
