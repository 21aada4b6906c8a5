#include "bf16/kernels.hpp"
#include "x86/vnni.hpp"

namespace ck {
namespace {

constexpr auto kernels = sdk::join(avx512::bf16_kernels, x86::kernels);

}  // namespace

extern constinit const ck_backend backend_table =
    sdk::describe(kernels, {.name = "avx512",
                            .description = "512-bit vector kernels for Skylake-SP, Zen 4 and later",
                            .features = simd::required_features});

}  // namespace ck
