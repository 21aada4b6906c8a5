#include "kernels.hpp"

namespace ck {
namespace {

using namespace scalar;

constexpr std::array kernels{&embedding,  &last_rows, &add,       &mul,          &activation,
                             &rmsnorm,    &layernorm, &linear,    &gated_linear, &qkv_linear,
                             &rope_table, &rope,      &tensor_op, &attention};

}  // namespace

extern constinit const ck_backend backend_table =
    describe(kernels, {.name = "scalar", .description = "Plain reference kernels for any CPU"});

}  // namespace ck
