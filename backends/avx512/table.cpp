#include "vnni.hpp"

namespace ck {

extern constinit const ck_backend backend_table =
    sdk::describe(avx512::kernels, {.name = "avx512",
                                    .description = "512-bit vector kernels for Skylake-SP, Zen 4 and later",
                                    .features = simd::required_features});

}  // namespace ck
