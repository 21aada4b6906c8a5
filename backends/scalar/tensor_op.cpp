#include <cmath>
#include <functional>

#include "kernels.hpp"
#include "sdk/nest.hpp"

namespace ck::scalar {
namespace {

double combine(int64_t main, double x, double y) {
  switch (main) {
    case CK_MAIN_ADD:
      return x + y;
    case CK_MAIN_SUB:
      return x - y;
    case CK_MAIN_DIV:
      return x / y;
    case CK_MAIN_MIN:
      return x < y || std::isnan(x) ? x : y;
    case CK_MAIN_MAX:
      return x > y || std::isnan(x) ? x : y;
    default:
      return x * y;
  }
}

void run_tensor_op(const ck_call* call) {
  const auto* args = call->node->args;
  const auto* attrs = call->node->attrs;
  const auto read = [args](int arg, const Offsets& at, double absent) {
    return args[arg] == nullptr ? absent : element(args[arg], at[arg]);
  };
  const auto is_summed = [](const Loop& loop) { return loop.type == CK_DIM_K; };
  Nest nest(call->node);
  nest.walk(call, std::not_fn(is_summed), [&](const Offsets& at) {
    double sum = read(CK_TENSOR_OP_BIAS, at, -0.0);
    nest.walk(at, is_summed, [&](const Offsets& term) {
      sum += combine(attrs[CK_TENSOR_OP_MAIN]->integer, read(CK_TENSOR_OP_IN0, term, 1),
                     read(CK_TENSOR_OP_IN1, term, 1));
    });
    const auto value = static_cast<float>(activate(attrs[CK_TENSOR_OP_LAST_TOUCH]->integer, sum));
    set_element(args[CK_TENSOR_OP_OUT], at[CK_TENSOR_OP_OUT], value);
  });
}

}  // namespace

constinit const ck_kernel tensor_op =
    describe("tensor_op", takes<fp32 | bf16, fp32 | bf16, fp32 | bf16, fp32 | bf16>,
             {.attr_count = CK_TENSOR_OP_NEST + 1, .plan = check_primitives, .run = run_tensor_op});

}  // namespace ck::scalar
