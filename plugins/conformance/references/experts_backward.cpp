// The gradients of the mixture of experts.
#include <algorithm>
#include <limits>

#include "conformance/references/expert_parts.hpp"

namespace ck::conformance::references {
namespace experts {
namespace {

/// 1 below the edge and 0 above it, or anything between where fp32 cannot tell.
Estimate is_below(Estimate x, double edge) {
  const double doubt = x.error + fp32_unit * std::abs(edge) + std::numeric_limits<float>::min();
  return std::abs(x.value - edge) <= doubt ? Estimate{0.5, 0.5} : Estimate{x.value < edge ? 1.0 : 0.0};
}

// No smooth function's slope changes faster than its argument.
Estimate slope_within(int64_t function, Estimate x) {
  if (function == CK_FUNCTION_RELU) return is_below({-x.value, x.error}, 0);
  const Estimate at_value = slope(function, x.value);
  return {at_value.value, at_value.error + x.error};
}

struct UnitSlopes {
  Estimate by_gate;
  Estimate by_up;
};

UnitSlopes slopes_of_unit(const OpInstance& op, Estimate gate, Estimate up) {
  UnitSlopes passes{{1}, {1}};
  if (const double limit = op.real(CK_MOE_LIMIT); limit > 0) {
    passes = {is_below(gate, limit), is_below({std::abs(up.value), up.error}, limit)};
    apply_limit(limit, gate, up);
  }
  const double alpha = op.real(CK_MOE_ALPHA);
  const int64_t function = op.integer(CK_MOE_ACTIVATION);
  if (alpha == 0)
    return {passes.by_gate * slope_within(function, gate) * up, passes.by_up * activate(function, gate)};
  const Estimate steeper = as_fp32(alpha) * gate;
  return {passes.by_gate * slope_within(CK_FUNCTION_SILU, steeper) * (up + Estimate{1}),
          passes.by_up * activate(CK_FUNCTION_SILU, steeper) * as_fp32(1 / alpha)};
}

class MixtureGradients {
 public:
  MixtureGradients(const Problem& in, const Solution& out) : in_(in) {
    for (size_t arg = 0; arg < out.size(); ++arg)
      sums_.push_back(out[arg].empty() ? Sums() : sums_from(in, static_cast<int>(arg), out[arg].size()));
  }

  void add_row_of_input(int64_t t) {
    if (std::ranges::count(run_of(in_.args[CK_MOE_BACKWARD_D_OUT], t, width_), 0.0) == width_) return;
    const Row scores = run_of(in_.args[CK_MOE_SCORES], t, extent(in_, 'e'));
    const RowRoute route = route_of(in_, scores);
    const Estimate scale = as_fp32(in_.op.real(CK_MOE_SCALE));
    Estimates d_shares;
    for (size_t i = 0; i < route.experts.size(); ++i) {
      const int64_t expert = route.experts[i];
      const Estimate own_scale = own_scale_of(in_, expert);
      const Estimate d_weight = add_choice(t, route, expert, route.shares[i] * scale * own_scale);
      d_shares.push_back(d_weight * scale * own_scale);
      for (Sum& sum : part(CK_MOE_BACKWARD_D_EXPERT_SCALE, expert, 1))
        sum.add(d_weight * route.shares[i] * scale);
    }
    if (!sums_[CK_MOE_BACKWARD_D_SCORES].empty())
      add_to_scores(scores, route, d_shares, part(CK_MOE_BACKWARD_D_SCORES, t, std::ssize(scores)));
    if (route.in_doubt) allow_anything_from(t);
  }

  void write(Solution& out) const {
    for (size_t arg = 0; arg < out.size(); ++arg) finish(sums_[arg], out[arg]);
  }

 private:
  /// Empty for a gradient that is not wanted.
  std::span<Sum> part(int arg, int64_t index, int64_t length) {
    return sums_[arg].empty() ? std::span<Sum>() : std::span(sums_[arg]).subspan(index * length, length);
  }

  void add_to_map(int d_stack, int d_bias, int64_t expert, const Estimates& d_result,
                  const Estimates& input) {
    for (int64_t n = expert * std::ssize(d_result); const Estimate factor : d_result) {
      for (size_t k = 0; Sum & sum : part(d_stack, n, std::ssize(input))) sum.add(factor * input[k++]);
      for (Sum& sum : part(d_bias, n, 1)) sum.add(factor);
      ++n;
    }
  }

  /// Returns the gradient of the choice's weight.
  Estimate add_choice(int64_t t, const RowRoute& route, int64_t expert, Estimate weight) {
    const Estimates x = exactly(run_of(in_.args[CK_MOE_INPUT], t, width_));
    const Row d_out = run_of(in_.args[CK_MOE_BACKWARD_D_OUT], t, width_);
    const int64_t slot = t * std::ssize(route.experts) + route.rank_by_index(expert);
    const auto sums_of = [&](const ExpertStack& stack, int64_t half) {
      if (!in_.op.operands[CK_MOE_BACKWARD_SUMS]) return stack.project(expert, x);
      return exactly(run_of(in_.args[CK_MOE_BACKWARD_SUMS], 2 * slot + half, inner_));
    };
    const Estimates g = sums_of(gate_, 0);
    const Estimates u = sums_of(up_, 1);
    Sums unweighted(inner_);
    down_.project_back(expert, exactly(d_out), unweighted);

    Sum d_weight;
    if (in_.op.operands[CK_MOE_DOWN_BIAS])
      d_weight.add(dot(d_out, run_of(in_.args[CK_MOE_DOWN_BIAS], expert, width_)));
    Estimates hidden;
    Estimates d_gate;
    Estimates d_up;
    for (int64_t n = 0; n < inner_; ++n) {
      hidden.push_back(gated_unit(in_.op, g[n], u[n]));
      d_weight.add(unweighted[n].total() * hidden.back());
      const UnitSlopes slopes = slopes_of_unit(in_.op, g[n], u[n]);
      d_gate.push_back(unweighted[n].total() * weight * slopes.by_gate);
      d_up.push_back(unweighted[n].total() * weight * slopes.by_up);
    }
    Estimates d_result;
    for (const double value : d_out) d_result.push_back(weight * Estimate{value});
    add_to_map(CK_MOE_BACKWARD_D_GATE, CK_MOE_BACKWARD_D_GATE_BIAS, expert, d_gate, x);
    add_to_map(CK_MOE_BACKWARD_D_UP, CK_MOE_BACKWARD_D_UP_BIAS, expert, d_up, x);
    add_to_map(CK_MOE_BACKWARD_D_DOWN, CK_MOE_BACKWARD_D_DOWN_BIAS, expert, d_result, hidden);
    if (const std::span<Sum> d_input = part(CK_MOE_BACKWARD_D_INPUT, t, width_); !d_input.empty()) {
      gate_.project_back(expert, d_gate, d_input);
      up_.project_back(expert, d_up, d_input);
    }
    return d_weight.total();
  }

  // Entry by entry of the Jacobian. Each share is an affinity, over a sum of some of them or over nothing.
  void add_to_scores(Row scores, const RowRoute& route, const Estimates& d_shares,
                     std::span<Sum> d_scores) const {
    const int64_t routing = in_.op.integer(CK_MOE_ROUTING);
    const Estimates affinities = affinities_of(scores, routing);
    Estimates part_of_sum = routing == CK_ROUTING_SOFTMAX ? affinities : Estimates(scores.size());
    for (size_t i = 0; i < route.experts.size() && routing != CK_ROUTING_SIGMOID; ++i)
      part_of_sum[route.experts[i]] = route.shares[i];
    const bool is_sigmoid = routing == CK_ROUTING_SIGMOID || routing == CK_ROUTING_NORMALIZED_SIGMOID;
    for (int64_t by = 0; by < std::ssize(scores); ++by) {
      const Estimate log_slope = is_sigmoid ? Estimate{1} - affinities[by] : Estimate{1};
      for (size_t i = 0; i < route.experts.size(); ++i) {
        const Estimate term = d_shares[i] * route.shares[i] * log_slope;
        if (route.experts[i] == by) d_scores[by].add(term);
        d_scores[by].add(term * part_of_sum[by], -1);
      }
    }
  }

  // Such rows are rare, and may reach any expert.
  void allow_anything_from(int64_t t) {
    for (size_t arg = 0; arg < sums_.size(); ++arg) {
      const bool has_rows = arg == CK_MOE_BACKWARD_D_INPUT || arg == CK_MOE_BACKWARD_D_SCORES;
      const int64_t length = std::ssize(sums_[arg]) / (has_rows ? extent(in_, 't') : 1);
      for (Sum& sum : part(static_cast<int>(arg), has_rows ? t : 0, length))
        sum.allow(std::numeric_limits<double>::infinity());
    }
  }

  const Problem& in_;
  int64_t width_ = extent(in_, 'd');
  int64_t inner_ = extent(in_, 'f');
  ExpertStack gate_{in_, CK_MOE_GATE, CK_MOE_GATE_BIAS};
  ExpertStack up_{in_, CK_MOE_UP, CK_MOE_UP_BIAS};
  ExpertStack down_{in_, CK_MOE_DOWN, CK_MOE_DOWN_BIAS};
  /// By argument.
  std::vector<Sums> sums_;
};

}  // namespace
}  // namespace experts

void moe_backward(const Problem& in, Solution& out) {
  experts::MixtureGradients gradients(in, out);
  for (int64_t t = 0; t < extent(in, 't'); ++t) gradients.add_row_of_input(t);
  gradients.write(out);
}

}  // namespace ck::conformance::references
