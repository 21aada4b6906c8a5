#include "x86/vnni.hpp"

namespace ck {

extern constinit const ck_backend backend_table =
    sdk::describe(x86::kernels, {.name = "avx2",
                                 .description = "256-bit vector kernels for Haswell, Zen and later",
                                 .features = CK_CPU_AVX2 | CK_CPU_FMA | CK_CPU_F16C});

}  // namespace ck
