// The ops that multiply runs of columns by one factor.
#include "sdk/rope.hpp"
#include "simd/kernels.hpp"
#include "simd/math.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {
namespace {

void scale_run(const float* input, double factor, float* out, int64_t size) {
  const Vec times = splat(static_cast<float>(factor));
  sweep(size, [&](auto at) { at.store(out, at.load(input) * times); });
}

void run_scale(const ck_call* call) {
  const auto* args = call->node->args;
  const float* gain = row(args[CK_SCALE_GAIN]);
  const double factor = call->node->attrs[CK_SCALE_FACTOR]->real * (gain == nullptr ? 1 : *gain);
  const double cap = call->node->attrs[CK_SCALE_CAP]->real;
  const float* input = row(args[CK_SCALE_INPUT], call->begin[0]);
  float* out = row(args[CK_SCALE_OUT], call->begin[0]);
  const int64_t size = row(args[CK_SCALE_OUT], call->end[0]) - out;
  if (cap == 0) return scale_run(input, factor, out, size);
  const Vec inner = splat(static_cast<float>(factor / cap));
  const Vec outer = splat(static_cast<float>(cap));
  sweep(size, [&](auto at) { at.store(out, hyperbolic_tangent(at.load(input) * inner) * outer); });
}

void run_mul_groups(const ck_call* call) {
  const auto* args = call->node->args;
  const int64_t groups = columns(args[CK_BINARY_B]);
  const int64_t size = columns(args[CK_BINARY_A]) / groups;
  for (int64_t i = call->begin[0] * groups; i < call->end[0] * groups; ++i)
    scale_run(row(args[CK_BINARY_A]) + i * size, row(args[CK_BINARY_B])[i],
              row(args[CK_BINARY_OUT]) + i * size, size);
}

void run_position_scale(const ck_call* call) {
  const ck_tensor* input = call->node->args[CK_POSITION_SCALE_INPUT];
  const ck_tensor* out = call->node->args[CK_POSITION_SCALE_OUT];
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t)
    scale_run(row(input, t), position_factor(call->node, t), row(out, t), columns(out));
}

}  // namespace

constinit const ck_kernel scaling =
    vector_kernel("scale", takes<fp32, fp32, fp32>,
                  {.attr_count = 2, .run = run_scale, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel mul_groups = vector_kernel(
    "mul_groups", takes<fp32, fp32, fp32>, {.run = run_mul_groups, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel position_scale =
    vector_kernel("position_scale", takes<fp32, int32, fp32>,
                  {.attr_count = 2, .run = run_position_scale, .flags = CK_KERNEL_BATCH_INVARIANT});

}  // namespace ck::simd
