#include "x86/vnni.hpp"

namespace ck {

extern constinit const ck_backend backend_table = sdk::describe(
    x86::vnni_kernels, {.name = "avx2-vnni-emulated",
                        .description = "The AVX-VNNI kernels of avx2 over a portable model, for tests",
                        .features = CK_CPU_AVX2 | CK_CPU_FMA | CK_CPU_F16C,
                        .flags = CK_BACKEND_NOT_AUTOMATIC});

}  // namespace ck
