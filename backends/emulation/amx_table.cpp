#include "kernels.hpp"

namespace ck {

extern constinit const ck_backend backend_table =
    sdk::describe(amx::kernels, {.name = "amx-emulated",
                                 .description = "The amx kernels over a portable model, for tests",
                                 .flags = CK_BACKEND_NOT_AUTOMATIC});

}  // namespace ck
