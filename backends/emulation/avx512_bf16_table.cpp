#include "bf16/kernels.hpp"

namespace ck {

extern constinit const ck_backend backend_table = sdk::describe(
    avx512::bf16_kernels, {.name = "avx512-bf16-emulated",
                           .description = "The BF16 kernels of avx512 over a portable model, for tests",
                           .flags = CK_BACKEND_NOT_AUTOMATIC});

}  // namespace ck
