#include "conformance/references/reference_parts.hpp"

#include <algorithm>
#include <numbers>

#include <ckernel/ops.h>

#include "support/error.hpp"

namespace ck::conformance {
namespace {

// The rounding of both factors of each term to bf16: the worst case, or if less, six standard deviations.
double bf16_dot_error(Row a, Row b) {
  double size = 0;
  double squares = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    size += std::abs(a[i] * b[i]);
    squares += a[i] * b[i] * a[i] * b[i];
  }
  return bf16_unit * std::min(2.25 * size, 5 * std::sqrt(squares));
}

}  // namespace

Estimate dot(Row a, Row b) {
  double sum = 0;
  double size = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    sum += a[i] * b[i];
    size += std::abs(a[i] * b[i]);
  }
  return {sum, size * sum_error(std::ssize(a))};
}

// Each smooth function is x times a share from 0 to 1. None is steeper than 1.13.
Estimate activate(int64_t function, Estimate input) {
  const double x = input.value;
  const auto times = [&](double share) -> Estimate {
    return {x * share, 1.13 * input.error + 16 * fp32_unit * std::abs(x)};
  };
  switch (function) {
    case CK_FUNCTION_NONE:
      return input;
    case CK_FUNCTION_RELU:
      return {std::max(x, 0.0), input.error};
    case CK_FUNCTION_SILU:
      return times((1 + std::tanh(x / 2)) / 2);
    case CK_FUNCTION_GELU:
      return times((1 + std::erf(x * std::sqrt(0.5))) / 2);
    case CK_FUNCTION_GELU_TANH:
      return times(1 / (1 + std::exp(-std::sqrt(8 / std::numbers::pi) * x * (1 + 0.044715 * x * x))));
    default:
      fail("activation function {} has no reference", function);
  }
}

Moments moments_of(Row x, bool centred, double eps) {
  const Estimate share{1 / static_cast<double>(x.size())};
  const Estimate mean = centred ? dot(x, Values(x.size(), 1)) * share : Estimate{};
  Values deviations(x.size());
  std::ranges::transform(x, deviations.begin(), [&](double value) { return value - mean.value; });
  // A mean that is off by some amount adds its square to the variance.
  const Estimate variance = dot(deviations, deviations) * share + Estimate{eps, mean.error * mean.error};
  const double inverse = 1 / std::sqrt(variance.value);
  return {mean, {inverse, inverse * (variance.error / variance.value / 2 + 4 * fp32_unit)}};
}

double attention_scale(const OpInstance& op) {
  const double given = op.real(CK_ATTENTION_SCALE);
  return given != 0 ? given : std::pow(op.integer(CK_ATTENTION_HEAD_DIM), -0.5);
}

std::vector<Estimate> softmax(Row query, Row keys, double scale, bool in_bf16) {
  std::vector<Estimate> weights;
  for (size_t at = 0; at < keys.size(); at += query.size()) {
    const Row key = keys.subspan(at, query.size());
    const Estimate rounding{0, in_bf16 ? bf16_dot_error(query, key) : 0};
    weights.push_back((dot(query, key) + rounding) * Estimate{scale});
  }
  const double highest = std::ranges::max(weights, {}, &Estimate::value).value;
  double total = 0;
  for (Estimate& weight : weights) {
    const Estimate exponent = weight - Estimate{highest};
    const double power = std::exp(exponent.value);
    weight = {power, power * (std::expm1(exponent.error) + 16 * fp32_unit)};
    total += power;
  }
  for (Estimate& weight : weights) weight = {weight.value / total, weight.error / total};
  return weights;
}

void mix(std::span<const Estimate> weights, Row values, Row narrow, std::span<Estimate> out) {
  // A lone weight is 1, which rounding leaves as it is.
  const bool rounds_weights = !narrow.empty() && weights.size() > 1;
  const double relative = sum_error(std::ssize(weights)) + (rounds_weights ? bf16_unit : 0);
  for (size_t at = 0, slot = 0; slot < weights.size(); ++slot) {
    for (Estimate& mean : out) mean.value += weights[slot].value * values[at++];
  }
  for (size_t at = 0; const Estimate& weight : weights) {
    for (Estimate& mean : out) {
      const double value = values[at];
      // A kernel may narrow a value before the cache has rounded it.
      const double narrowing = narrow.empty() ? 0 : std::abs(narrow[at] - value) + 2 * fp16_error(value);
      mean.error += weight.error * std::abs(value - mean.value) +
                    weight.value * (relative * (std::abs(value) + std::abs(mean.value)) + narrowing);
      ++at;
    }
  }
}

}  // namespace ck::conformance
