#include <algorithm>

#include "kernels.hpp"

namespace ck::scalar {
namespace {

// Output `n` for row `t` of the input. `bias` may be absent.
double project(const ck_tensor* input, int64_t t, const ck_tensor* weight, const ck_tensor* bias, int64_t n) {
  const int64_t depth = columns(weight);
  double sum = bias == nullptr ? 0 : row(bias)[n];
  for_each_in_row(weight, n, [&](int64_t k, double value) { sum += element(input, t * depth + k) * value; });
  return sum;
}

// Sets out[t,n] = value(t, n) within the call's ranges. Column 0 of `out` is index `start` of their loop.
void fill(const ck_call* call, const ck_tensor* out, int64_t start, const auto& value) {
  const int64_t end = std::min(call->end[1] - start, columns(out));
  for (int64_t n = std::max<int64_t>(call->begin[1] - start, 0); n < end; ++n) {
    for (int64_t t = call->begin[0]; t < call->end[0]; ++t) row(out, t)[n] = static_cast<float>(value(t, n));
  }
}

void run_linear(const ck_call* call) {
  const auto* args = call->node->args;
  const ck_tensor* residual = args[CK_LINEAR_RESIDUAL];
  const int64_t function = call->node->attrs[CK_LINEAR_ACTIVATION]->integer;
  fill(call, args[CK_LINEAR_OUT], 0, [&](int64_t t, int64_t n) {
    const double sum = project(args[CK_LINEAR_INPUT], t, args[CK_LINEAR_WEIGHT], args[CK_LINEAR_BIAS], n);
    return activate(function, sum) + (residual == nullptr ? 0 : row(residual, t)[n]);
  });
}

void run_gated_linear(const ck_call* call) {
  const auto* args = call->node->args;
  const int64_t function = call->node->attrs[CK_GATED_ACTIVATION]->integer;
  fill(call, args[CK_GATED_OUT], 0, [&](int64_t t, int64_t n) {
    const ck_tensor* input = args[CK_GATED_INPUT];
    return activate(function, project(input, t, args[CK_GATED_GATE_WEIGHT], args[CK_GATED_GATE_BIAS], n)) *
           project(input, t, args[CK_GATED_UP_WEIGHT], args[CK_GATED_UP_BIAS], n);
  });
}

void run_qkv_linear(const ck_call* call) {
  const auto* args = call->node->args;
  int64_t start = 0;
  for (int i = 0; i < 3; start += columns(args[CK_QKV_Q + i++])) {
    fill(call, args[CK_QKV_Q + i], start, [&](int64_t t, int64_t n) {
      return project(args[CK_QKV_INPUT], t, args[CK_QKV_WQ + i], args[CK_QKV_BQ + i], n);
    });
  }
}

}  // namespace

constinit const ck_kernel linear = describe(
    "linear", takes<fp32 | bf16, matrices, fp32, fp32, fp32>,
    {.attr_count = 1, .plan = check_function, .run = run_linear, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel gated_linear = describe(
    "gated_linear", takes<fp32 | bf16, matrices, matrices, fp32, fp32, fp32>,
    {.attr_count = 1, .plan = check_function, .run = run_gated_linear, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel qkv_linear = describe(
    "qkv_linear", takes<fp32 | bf16, matrices, matrices, matrices, fp32, fp32, fp32, fp32, fp32, fp32>,
    {.run = run_qkv_linear, .flags = CK_KERNEL_BATCH_INVARIANT});

}  // namespace ck::scalar
