#include "kernels.hpp"

namespace ck {

extern constinit const ck_backend backend_table = sdk::describe(
    amx::kernels,
    {.name = "amx",
     .description = "bf16 tile kernels for Sapphire Rapids and later",
     .features = simd::required_features | CK_CPU_AVX512_BF16 | CK_CPU_AMX_TILE | CK_CPU_AMX_BF16});

}  // namespace ck
