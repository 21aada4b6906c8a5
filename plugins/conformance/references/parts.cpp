#include "conformance/references/parts.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <numbers>
#include <numeric>

#include "support/error.hpp"

namespace ck::conformance::references {

Estimate dot(Row a, Row b) {
  // Four sums in two vectors, as this loop is much of a conformance run's time.
  using Two [[gnu::vector_size(16)]] = double;
  using Bits [[gnu::vector_size(16)]] = int64_t;
  Two sums[2]{};
  Two sizes[2]{};
  const auto add = [&](size_t way, Two products) {
    sums[way] += products;
    sizes[way] += std::bit_cast<Two>(std::bit_cast<Bits>(products) & INT64_MAX);
  };
  size_t i = 0;
  for (; i + 4 <= a.size(); i += 4) {
    add(0, Two{a[i], a[i + 1]} * Two{b[i], b[i + 1]});
    add(1, Two{a[i + 2], a[i + 3]} * Two{b[i + 2], b[i + 3]});
  }
  for (; i < a.size(); ++i) add(0, Two{a[i] * b[i], 0});
  const Two sum = sums[0] + sums[1];
  const Two size = sizes[0] + sizes[1];
  return {sum[0] + sum[1], (size[0] + size[1]) * sum_error(std::ssize(a))};
}

// Each smooth function but the sigmoid is x times a share from 0 to 1. None is steeper than 1.13.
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
    case CK_FUNCTION_SIGMOID:
      return {(1 + std::tanh(x / 2)) / 2, input.error / 4 + 8 * fp32_unit};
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

// A difference quotient, so that a slip in a derivative's formula cannot be shared with a kernel.
Estimate slope(int64_t function, double x) {
  if (function == CK_FUNCTION_NONE) return {1};
  if (function == CK_FUNCTION_RELU) {
    const bool may_be_zero = x > 0 && x < std::numeric_limits<float>::min();
    return may_be_zero ? Estimate{0.5, 0.5} : Estimate{x > 0 ? 1.0 : 0.0};
  }
  constexpr double step = 1e-5;
  const double rise = activate(function, {x + step}).value - activate(function, {x - step}).value;
  return {rise / (2 * step), 16 * fp32_unit * (1 + std::abs(x))};
}

Rotation rotation_of(double position, double theta, Row divisors, int64_t i, int64_t count,
                     double magnitude) {
  const double logarithm = -std::log(theta) * static_cast<double>(i) / static_cast<double>(count);
  const double frequency = std::exp(logarithm) / (divisors.empty() ? 1 : divisors[i]);
  const double angle = position * frequency;
  // The power magnifies the rounding of its exponent by the logarithm.
  const double error = (angle * (std::abs(logarithm) + 8) + 4) * fp32_unit;
  return {Estimate{magnitude} * Estimate{std::cos(angle), error},
          Estimate{magnitude} * Estimate{std::sin(angle), error}};
}

Sums sums_from(const Problem& in, int arg, size_t count) {
  const bool has_values = in.op.operands[arg] && in.op.spec->args[arg].direction != Direction::out;
  return has_values ? Sums(in.args[arg].begin(), in.args[arg].end()) : Sums(count);
}

void add_row(Sum& first, Estimate weight, Row row) {
  for (size_t i = 0; i < row.size(); ++i) (&first)[i].add(weight, row[i]);
}

void finish(const Sums& sums, std::vector<Estimate>& out) {
  for (size_t i = 0; i < out.size(); ++i) out[i] = sums[i].total();
}

double kept(double rate, double key, std::initializer_list<int64_t> counts) {
  auto x = static_cast<uint32_t>(std::llround(key));
  for (const int64_t count : counts) {
    x += static_cast<uint32_t>(count + 1) * 0x9E3779B9;
    x = (x ^ x >> 16) * 0x85EBCA6B;
    x = (x ^ x >> 13) * 0xC2B2AE35;
    x ^= x >> 16;
  }
  return (x >> 8) < rate * 0x1p24 ? 0 : 1 / (1 - rate);
}

std::vector<Estimate> scores_of(Row query, Row keys, double scale) {
  std::vector<Estimate> scores;
  for (size_t at = 0; at < keys.size(); at += query.size()) {
    scores.push_back(dot(query, keys.subspan(at, query.size())) * Estimate{scale});
  }
  return scores;
}

Distribution distribution_of(std::vector<Estimate> scores) {
  const double highest = std::ranges::max(scores, {}, &Estimate::value).value;
  double total = 0;
  for (const Estimate& score : scores) total += std::exp(score.value - highest);
  Estimate log_total{highest + std::log(total), sum_error(std::ssize(scores)) + 16 * fp32_unit};
  log_total.error += 4 * fp32_unit * (std::abs(highest) + std::log(total));
  for (const Estimate& score : scores)
    log_total.error += std::exp(score.value - log_total.value) * score.error;
  for (Estimate& score : scores) {
    const double exponent = score.value - log_total.value;
    const double error = score.error + log_total.error + (4 * std::abs(exponent) + 16) * fp32_unit;
    score = {std::exp(exponent), std::exp(exponent) * std::expm1(error) + subnormal_error};
  }
  return {std::move(scores), log_total};
}

}  // namespace ck::conformance::references
