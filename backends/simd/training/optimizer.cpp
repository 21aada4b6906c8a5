#include <cmath>

#include <ckernel/training_ops.h>

#include "simd/kernels.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {
namespace {

void run_sum_of_squares(const ck_call* call) {
  const ck_tensor* input = call->node->args[CK_SQUARES_INPUT];
  for (int64_t r = call->begin[0]; r < call->end[0]; ++r) {
    const float* x = row(input, r);
    Vec sum = splat(0);
    sweep(columns(input), [&](auto at) { sum = fma(at.load(x), at.load(x), sum); });
    row(call->node->args[CK_SQUARES_OUT])[r] = sum_of_lanes(sum);
  }
}

Vec constant(double value) { return splat(static_cast<float>(value)); }

void run_adamw(const ck_call* call) {
  const auto* args = call->node->args;
  const auto attr = [&](int number) { return call->node->attrs[number]->real; };
  const double rate = *row(args[CK_ADAMW_RATE]);
  const double updates = *row<const int32_t>(args[CK_ADAMW_COUNT]) + 1.0;
  const Vec factor = splat(*row(args[CK_ADAMW_FACTOR]));
  const Vec beta1 = constant(attr(CK_ADAMW_BETA1));
  const Vec beta2 = constant(attr(CK_ADAMW_BETA2));
  const Vec rest1 = constant(1 - attr(CK_ADAMW_BETA1));
  const Vec rest2 = constant(1 - attr(CK_ADAMW_BETA2));
  const Vec eps = constant(attr(CK_ADAMW_EPS));
  const Vec kept = constant(1 - rate * attr(CK_ADAMW_DECAY));
  const Vec step = constant(rate / (1 - std::pow(attr(CK_ADAMW_BETA1), updates)));
  const Vec unbias = constant(1 / std::sqrt(1 - std::pow(attr(CK_ADAMW_BETA2), updates)));

  const float* gradient = row(args[CK_ADAMW_GRADIENT], call->begin[0]);
  float* weight = row(args[CK_ADAMW_WEIGHT], call->begin[0]);
  float* mean = row(args[CK_ADAMW_MEAN], call->begin[0]);
  float* variance = row(args[CK_ADAMW_VARIANCE], call->begin[0]);
  Bf16* rounded = row<Bf16>(args[CK_ADAMW_ROUNDED], call->begin[0]);
  sweep(row(args[CK_ADAMW_GRADIENT], call->end[0]) - gradient, [&](auto at) {
    const Vec g = at.load(gradient) * factor;
    const Vec m = fma(beta1, at.load(mean), rest1 * g);
    const Vec v = fma(beta2, at.load(variance), rest2 * g * g);
    const Vec updated = at.load(weight) * kept - step * m / fma(sqrt(v), unbias, eps);
    at.store(mean, m);
    at.store(variance, v);
    at.store(weight, updated);
    if (rounded != nullptr) at.store(rounded, updated);
  });
}

}  // namespace

constinit const ck_kernel sum_of_squares =
    vector_kernel("sum_of_squares", takes<fp32, fp32>, {.run = run_sum_of_squares});
constinit const ck_kernel adamw = vector_kernel(
    "adamw", takes<fp32, fp32, fp32, int32, fp32, fp32, fp32, bf16>, {.attr_count = 4, .run = run_adamw});

}  // namespace ck::simd
