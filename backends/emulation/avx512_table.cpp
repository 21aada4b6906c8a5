#include "x86/vnni.hpp"

namespace ck {

extern constinit const ck_backend backend_table =
    sdk::describe(x86::kernels, {.name = "avx512-emulated",
                                 .description = "The avx512 kernels over a portable model, for tests",
                                 .flags = CK_BACKEND_NOT_AUTOMATIC});

}  // namespace ck
