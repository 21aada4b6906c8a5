// The ops that multiply runs of columns by one factor.
#include <cmath>

#include "kernels.hpp"
#include "sdk/rope.hpp"

namespace ck::scalar {
namespace {

void run_scale(const ck_call* call) {
  const auto* args = call->node->args;
  const float* gain = row(args[CK_SCALE_GAIN]);
  const double factor = call->node->attrs[CK_SCALE_FACTOR]->real * (gain == nullptr ? 1 : *gain);
  const double cap = call->node->attrs[CK_SCALE_CAP]->real;
  const int64_t width = columns(args[CK_SCALE_OUT]);
  for (int64_t i = call->begin[0] * width; i < call->end[0] * width; ++i) {
    const double y = row(args[CK_SCALE_INPUT])[i] * factor;
    row(args[CK_SCALE_OUT])[i] = static_cast<float>(cap == 0 ? y : cap * std::tanh(y / cap));
  }
}

void run_mul_groups(const ck_call* call) {
  const auto* args = call->node->args;
  const int64_t width = columns(args[CK_BINARY_A]);
  const int64_t size = width / columns(args[CK_BINARY_B]);
  for (int64_t i = call->begin[0] * width; i < call->end[0] * width; ++i)
    row(args[CK_BINARY_OUT])[i] = row(args[CK_BINARY_A])[i] * row(args[CK_BINARY_B])[i / size];
}

void run_position_scale(const ck_call* call) {
  const ck_tensor* input = call->node->args[CK_POSITION_SCALE_INPUT];
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const double factor = position_factor(call->node, t);
    float* out = row(call->node->args[CK_POSITION_SCALE_OUT], t);
    for (int64_t e = 0; e < columns(input); ++e) out[e] = static_cast<float>(row(input, t)[e] * factor);
  }
}

}  // namespace

constinit const ck_kernel scaling =
    describe("scale", takes<fp32, fp32, fp32>,
             {.attr_count = 2, .run = run_scale, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel mul_groups = describe("mul_groups", takes<fp32, fp32, fp32>,
                                                {.run = run_mul_groups, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel position_scale =
    describe("position_scale", takes<fp32, int32, fp32>,
             {.attr_count = 2, .run = run_position_scale, .flags = CK_KERNEL_BATCH_INVARIANT});

}  // namespace ck::scalar
