// The optimiser's ops.
#include <algorithm>

#include "conformance/references/parts.hpp"

namespace ck::conformance::references {
namespace {

Estimate reciprocal(Estimate x) {
  return {1 / x.value, (x.error / std::abs(x.value) + 4 * fp32_unit) / std::abs(x.value)};
}

Estimate root(Estimate x) {
  // The square may have been flushed to zero.
  const double least = std::max(x.value - x.error - 0x1p-110, 0.0);
  return {std::sqrt(x.value), std::sqrt(x.value) * (1 + 4 * fp32_unit) - std::sqrt(least)};
}

}  // namespace

void sum_of_squares(const Problem& in, Solution& out) {
  for (int64_t r = 0; r < extent(in, 'r'); ++r) {
    const Row x = run_of(in.args[CK_SQUARES_INPUT], r, extent(in, 'c'));
    out[CK_SQUARES_OUT][r] = dot(x, x);
  }
}

void adamw(const Problem& in, Solution& out) {
  const auto attr = [&](int index) { return Estimate{in.op.real(index), fp32_unit * in.op.real(index)}; };
  const Estimate one{1};
  const double updates = in.args[CK_ADAMW_COUNT][0] + 1;
  const auto correction = [&](Estimate beta) {
    const double power = std::pow(beta.value, updates);
    return reciprocal(one - Estimate{power, power * (updates + 2) * fp32_unit});
  };
  const Estimate beta1 = attr(CK_ADAMW_BETA1);
  const Estimate beta2 = attr(CK_ADAMW_BETA2);
  const Estimate rate{in.args[CK_ADAMW_RATE][0]};
  const Estimate step = rate * correction(beta1);
  const Estimate variance_correction = correction(beta2);
  for (size_t i = 0; i < out[CK_ADAMW_WEIGHT].size(); ++i) {
    const auto old = [&](int arg) { return Estimate{in.args[arg][i]}; };
    // PyTorch's way, as old + (1 - beta) * (new - old), rounds a little more than the formula's.
    const auto blend = [&](int arg, Estimate beta, Estimate fresh) {
      const Estimate slack{0, 2 * fp32_unit * (std::abs(old(arg).value) + std::abs(fresh.value))};
      return out[arg][i] = beta * old(arg) + (one - beta) * (fresh + slack);
    };
    const Estimate gradient = old(CK_ADAMW_GRADIENT) * Estimate{in.args[CK_ADAMW_FACTOR][0]};
    const Estimate mean = blend(CK_ADAMW_MEAN, beta1, gradient);
    const Estimate variance = blend(CK_ADAMW_VARIANCE, beta2, gradient * gradient);
    Estimate change = step * mean * reciprocal(root(variance * variance_correction) + attr(CK_ADAMW_EPS));
    // A subnormal mean may be flushed to zero, and a small eps magnifies that.
    change.error += subnormal_error * std::abs(step.value) / in.op.real(CK_ADAMW_EPS);
    out[CK_ADAMW_WEIGHT][i] = old(CK_ADAMW_WEIGHT) * (one - rate * attr(CK_ADAMW_DECAY)) - change;
  }
  if (in.op.operands[CK_ADAMW_ROUNDED]) out[CK_ADAMW_ROUNDED] = out[CK_ADAMW_WEIGHT];
}

}  // namespace ck::conformance::references
