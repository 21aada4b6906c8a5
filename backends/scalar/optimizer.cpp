#include <cmath>

#include "kernels.hpp"

namespace ck::scalar {
namespace {

void run_sum_of_squares(const ck_call* call) {
  const auto* args = call->node->args;
  for (int64_t r = call->begin[0]; r < call->end[0]; ++r) {
    double sum = 0;
    for_each_in_row(args[CK_SQUARES_INPUT], r, [&](int64_t /*c*/, double value) { sum += value * value; });
    row(args[CK_SQUARES_OUT])[r] = static_cast<float>(sum);
  }
}

void run_adamw(const ck_call* call) {
  const auto* args = call->node->args;
  const auto* attrs = call->node->attrs;
  const double beta1 = attrs[CK_ADAMW_BETA1]->real;
  const double beta2 = attrs[CK_ADAMW_BETA2]->real;
  const double rate = *row(args[CK_ADAMW_RATE]);
  const double factor = *row(args[CK_ADAMW_FACTOR]);
  const double updates = *row<const int32_t>(args[CK_ADAMW_COUNT]) + 1.0;
  const double mean_correction = 1 - std::pow(beta1, updates);
  const double variance_correction = 1 - std::pow(beta2, updates);
  const double kept = 1 - rate * attrs[CK_ADAMW_DECAY]->real;
  float* weights = row(args[CK_ADAMW_WEIGHT]);
  float* means = row(args[CK_ADAMW_MEAN]);
  float* variances = row(args[CK_ADAMW_VARIANCE]);

  const int64_t width = columns(args[CK_ADAMW_WEIGHT]);
  for (int64_t i = call->begin[0] * width; i < call->end[0] * width; ++i) {
    const double gradient = row(args[CK_ADAMW_GRADIENT])[i] * factor;
    const double mean = beta1 * means[i] + (1 - beta1) * gradient;
    const double variance = beta2 * variances[i] + (1 - beta2) * gradient * gradient;
    const double spread = std::sqrt(variance / variance_correction) + attrs[CK_ADAMW_EPS]->real;
    means[i] = static_cast<float>(mean);
    variances[i] = static_cast<float>(variance);
    weights[i] = static_cast<float>(weights[i] * kept - rate * mean / mean_correction / spread);
    if (args[CK_ADAMW_ROUNDED] != nullptr) set_element(args[CK_ADAMW_ROUNDED], i, weights[i]);
  }
}

}  // namespace

constinit const ck_kernel sum_of_squares =
    describe("sum_of_squares", takes<fp32, fp32>, {.run = run_sum_of_squares});
constinit const ck_kernel adamw = describe("adamw", takes<fp32, fp32, fp32, int32, fp32, fp32, fp32, bf16>,
                                           {.attr_count = 4, .run = run_adamw});

}  // namespace ck::scalar
