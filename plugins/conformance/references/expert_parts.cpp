#include "conformance/references/expert_parts.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include <ckernel/blocks.h>

namespace ck::conformance::references::experts {
namespace {

Estimate between(double low, double high) { return {(low + high) / 2, (high - low) / 2}; }

// All that rounding can make of values that are themselves in doubt. It keeps order, so the ends decide.
Estimates within_bf16(const Estimates& input) {
  Estimates result;
  for (const Range range : ranges_of(DType::bf16, input)) result.push_back(between(range.low, range.high));
  return result;
}

Estimates within_int8(Estimates values) {
  constexpr double largest_code = 127;
  const auto least = [](Estimate x) {
    return std::max(std::abs(x.value) - x.error, 0.0) * (1 - 4 * fp32_unit);
  };
  const auto most = [](Estimate x) { return (std::abs(x.value) + x.error) * (1 + 4 * fp32_unit); };
  for (size_t first = 0; first < values.size(); first += CK_RUN_LENGTH) {
    const std::span run = std::span(values).subspan(first, CK_RUN_LENGTH);
    double least_step = 0;
    double most_step = 0;
    for (const Estimate x : run) {
      least_step = std::max(least_step, least(x) / largest_code);
      most_step = std::max(most_step, most(x) / largest_code);
    }
    for (Estimate& x : run) {
      if (least_step == 0 || x.error >= std::abs(x.value) || std::isnan(x.value)) {
        // Rounding moves a value by half a step at most, and never to more than twice its size.
        x.error += std::min(most_step / 2, most(x));
        continue;
      }
      const double sign = std::copysign(1, x.value);
      x = between(std::round(least(x) / most_step) * least_step,
                  std::min(std::round(most(x) / least_step), largest_code) * most_step);
      x.value *= sign;
    }
  }
  return values;
}

/// How far the doubts of an input can move its product with a row of weights.
double spread_of(Row doubts, Row codes, Row minimums) {
  double spread = 0;
  for (size_t k = 0; k < doubts.size(); ++k)
    spread += doubts[k] * std::abs(minimums.empty() ? codes[k] : codes[k] - minimums[k]);
  return spread;
}

Estimates normalized(Estimates terms, double eps) {
  Sum sum(eps);
  for (const Estimate term : terms) sum.add(term);
  const auto [total, error] = sum.total();
  for (Estimate& term : terms) term = term * Estimate{1 / total, (error / total + 4 * fp32_unit) / total};
  return terms;
}

Estimates softmax_of_scores(Row scores) {
  const double highest = std::ranges::max(scores);
  Estimates terms;
  for (const double score : scores) {
    const double term = std::exp(score - highest);
    terms.push_back({term, term * (4 * (highest - score) + 16) * fp32_unit + subnormal_error});
  }
  return normalized(std::move(terms), 0);
}

}  // namespace

ExpertStack::ExpertStack(const Problem& in, int weight, int bias, Licence licence)
    : stack_(*in.op.operands[weight]),
      codes_(in.args[weight]),
      minimums_(in.minimums[weight]),
      biases_(in.op.operands[bias] ? Row(in.args[bias]) : Row()) {
  if (licence == Licence::int8 && is_quantized(stack_.dtype)) licence_ = Licence::int8;
  if (licence == Licence::bf16 && (is_quantized(stack_.dtype) || stack_.dtype == DType::bf16)) {
    licence_ = Licence::bf16;
    codes_ = rounded(DType::bf16, codes_);
    minimums_.clear();
  }
  // As in the linear ops, kernels sum the scaled codes and the minimums apart.
  std::ranges::transform(minimums_, codes_, codes_.begin(), std::plus());
}

Estimates ExpertStack::project(int64_t expert, Estimates input) const {
  if (licence_ == Licence::int8) input = within_int8(std::move(input));
  if (licence_ == Licence::bf16) input = within_bf16(input);
  const int64_t outputs = stack_.shape[1];
  const int64_t depth = stack_.shape[2];
  Values x(depth);
  Values doubts(depth);
  std::ranges::transform(input, x.begin(), &Estimate::value);
  std::ranges::transform(input, doubts.begin(), &Estimate::error);
  const bool in_doubt = std::ranges::any_of(doubts, [](double doubt) { return doubt != 0; });
  Estimates sums;
  for (int64_t n = expert * outputs; n < (expert + 1) * outputs; ++n) {
    const Row codes = run_of(codes_, n, depth);
    const Row minimums = minimums_.empty() ? Row() : run_of(minimums_, n, depth);
    Estimate sum = minimums.empty() ? dot(x, codes) : dot(x, codes) - dot(x, minimums);
    if (in_doubt) sum.error += spread_of(doubts, codes, minimums);
    const double start = biases_.empty() ? 0 : biases_[n];
    sums.push_back(Estimate{start, std::abs(start) * sum_error(depth)} + sum);
  }
  return sums;
}

void ExpertStack::project_back(int64_t expert, const Estimates& d_result, std::span<Sum> sums) const {
  const int64_t depth = stack_.shape[2];
  for (int64_t n = expert * stack_.shape[1]; const Estimate factor : d_result) {
    add_row(sums.front(), factor, run_of(codes_, n, depth));
    if (!minimums_.empty()) add_row(sums.front(), {-factor.value}, run_of(minimums_, n, depth));
    for (int64_t k = 0; k < depth && !minimums_.empty(); ++k) {
      // The factor's own error meets only what is left of the two.
      const double code = codes_[n * depth + k];
      sums[k].allow(factor.error * (std::abs(code - minimums_[n * depth + k]) - std::abs(code)));
    }
    ++n;
  }
}

void apply_limit(double limit, Estimate& gate, Estimate& up) {
  gate = {std::min(gate.value, limit), gate.error + fp32_unit * limit};
  up = {std::clamp(up.value, -limit, limit), up.error + fp32_unit * limit};
}

Estimate gated_unit(const OpInstance& op, Estimate gate, Estimate up) {
  if (const double limit = op.real(CK_MOE_LIMIT); limit > 0) apply_limit(limit, gate, up);
  const double alpha = op.real(CK_MOE_ALPHA);
  if (alpha == 0) return activate(op.integer(CK_MOE_ACTIVATION), gate) * up;
  return activate(CK_FUNCTION_SILU, as_fp32(alpha) * gate) * as_fp32(1 / alpha) * (up + Estimate{1});
}

Estimates affinities_of(Row scores, int64_t routing) {
  if (routing == CK_ROUTING_SOFTMAX) return softmax_of_scores(scores);
  Estimates affinities;
  for (const double score : scores) {
    const double share = 1 / (1 + std::exp(-score));
    const Estimate sigmoid{share,
                           share * (4 * std::abs(score) * (1 - share) + 16) * fp32_unit + subnormal_error};
    affinities.push_back(routing == CK_ROUTING_SOFTMAX_OF_CHOSEN ? Estimate{score} : sigmoid);
  }
  return affinities;
}

RowRoute route_of(const Problem& in, Row scores) {
  const int64_t routing = in.op.integer(CK_MOE_ROUTING);
  const int64_t top_k = in.op.integer(CK_MOE_TOP_K);
  const Estimates affinities = affinities_of(scores, routing);
  const bool is_biased = in.op.operands[CK_MOE_CHOICE_BIAS].has_value();
  const auto bias = [&](int64_t i) { return is_biased ? in.args[CK_MOE_CHOICE_BIAS][i] : 0; };
  const auto key = [&](int64_t i) {
    return is_biased ? affinities[i] + Estimate{bias(i)} : Estimate{scores[i]};
  };
  std::vector<int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return key(i).value; });

  RowRoute route{.experts = {order.begin(), order.begin() + top_k}};
  Values chosen_scores;
  for (const int64_t i : route.experts) {
    for (const int64_t other : std::span(order).subspan(top_k)) {
      const bool is_tie = scores[i] == scores[other] && bias(i) == bias(other);
      const double doubt = key(i).error + key(other).error + subnormal_error;
      route.in_doubt = route.in_doubt || (!is_tie && key(i).value - key(other).value <= doubt);
    }
    chosen_scores.push_back(scores[i]);
    route.shares.push_back(affinities[i]);
  }
  if (routing == CK_ROUTING_SOFTMAX_OF_CHOSEN) route.shares = softmax_of_scores(chosen_scores);
  if (routing == CK_ROUTING_NORMALIZED_SIGMOID)
    route.shares = normalized(route.shares, in.op.real(CK_MOE_SUM_EPS));
  return route;
}

}  // namespace ck::conformance::references::experts
