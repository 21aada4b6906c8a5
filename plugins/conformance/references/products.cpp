// The products with a weight matrix, their gradients, and the loss.
#include <algorithm>
#include <functional>

#include "conformance/references/parts.hpp"

namespace ck::conformance::references {
namespace {

/// input[t,k] times weight[n,k], plus any bias[n].
std::vector<Estimate> project(const Problem& in, int input, int weight, int bias) {
  const Operand& matrix = *in.op.operands[weight];
  RoundedInput x{in.args[input]};
  Values all_weights = in.args[weight];
  Values minimums = in.minimums[weight];
  if (in.licence == Licence::int8 && is_quantized(matrix.dtype)) x = rounded_to_int8(x.values);
  if (in.licence == Licence::bf16 && (is_quantized(matrix.dtype) || matrix.dtype == DType::bf16)) {
    x.values = rounded(DType::bf16, x.values);
    all_weights = rounded(DType::bf16, all_weights);
    minimums.clear();
  }
  const int64_t depth = extent(in, 'k');
  // A weight may be its scaled code less a minimum. Kernels sum the two apart, and each sum has its own
  // error, however much of them cancels.
  Values scaled_codes(minimums.size());
  std::ranges::transform(minimums, all_weights, scaled_codes.begin(), std::plus());
  std::vector<Estimate> sums;
  for (int64_t t = 0; t < extent(in, 't'); ++t) {
    std::vector<int64_t> with_slack;
    for (int64_t k = 0; k < depth && !x.slack.empty(); ++k) {
      if (x.slack[t * depth + k] != 0) with_slack.push_back(k);
    }
    for (int64_t n = 0; n < matrix.shape[0]; ++n) {
      // The bias may be the sum's first term.
      const double start = in.op.operands[bias] ? in.args[bias][n] : 0;
      const Row weights = run_of(all_weights, n, depth);
      const Row row = run_of(x.values, t, depth);
      Estimate sum = minimums.empty()
                         ? dot(row, weights)
                         : dot(row, run_of(scaled_codes, n, depth)) - dot(row, run_of(minimums, n, depth));
      for (const int64_t k : with_slack) sum.error += x.slack[t * depth + k] * std::abs(weights[k]);
      sums.push_back(Estimate{start, std::abs(start) * sum_error(depth)} + sum);
    }
  }
  return sums;
}

bool may_round_partner(const Problem& in, int arg) {
  return in.licence == Licence::bf16 && in.op.operands[arg]->dtype == DType::bf16;
}

/// Argument `arg` as its product with `partner` may see it.
Values factor_beside(const Problem& in, int arg, int partner) {
  return may_round_partner(in, partner) ? rounded(DType::bf16, in.args[arg]) : in.args[arg];
}

Estimate capped(Estimate logit, double cap) {
  if (cap == 0) return logit;
  const double value = cap * std::tanh(logit.value / cap);
  return {value, logit.error + 20 * fp32_unit * std::abs(value)};
}

/// Adds d_logit times a row that a kernel may take either as it is `given` or as the logits `saw` it.
void add_loss_term(Sum& first, Estimate d_logit, Row saw, Row given) {
  add_row(first, d_logit, saw);
  for (size_t k = 0; k < saw.size(); ++k) (&first)[k].allow(std::abs(d_logit.value * (saw[k] - given[k])));
}

}  // namespace

void linear(const Problem& in, Solution& out) {
  const std::vector<Estimate> sums = project(in, CK_LINEAR_INPUT, CK_LINEAR_WEIGHT, CK_LINEAR_BIAS);
  for (size_t i = 0; i < sums.size(); ++i) {
    const double residual = in.op.operands[CK_LINEAR_RESIDUAL] ? in.args[CK_LINEAR_RESIDUAL][i] : 0;
    out[CK_LINEAR_OUT][i] = activate(in.op.integer(CK_LINEAR_ACTIVATION), sums[i]) +
                            Estimate{residual, std::abs(residual) * sum_error(extent(in, 'k'))};
  }
}

void gated_linear(const Problem& in, Solution& out) {
  std::ranges::transform(
      project(in, CK_GATED_INPUT, CK_GATED_GATE_WEIGHT, CK_GATED_GATE_BIAS),
      project(in, CK_GATED_INPUT, CK_GATED_UP_WEIGHT, CK_GATED_UP_BIAS), out[CK_GATED_OUT].begin(),
      [&](Estimate gate, Estimate up) { return activate(in.op.integer(CK_GATED_ACTIVATION), gate) * up; });
}

void qkv_linear(const Problem& in, Solution& out) {
  out[CK_QKV_Q] = project(in, CK_QKV_INPUT, CK_QKV_WQ, CK_QKV_BQ);
  out[CK_QKV_K] = project(in, CK_QKV_INPUT, CK_QKV_WK, CK_QKV_BK);
  out[CK_QKV_V] = project(in, CK_QKV_INPUT, CK_QKV_WV, CK_QKV_BV);
}

void linear_input_backward(const Problem& in, Solution& out) {
  const Values d_out = factor_beside(in, CK_INPUT_BACKWARD_D_OUT, CK_INPUT_BACKWARD_WEIGHT);
  const int64_t outputs = extent(in, 'n');
  const int64_t width = extent(in, 'k');
  Sums sums = sums_from(in, CK_INPUT_BACKWARD_RESIDUAL, out[CK_INPUT_BACKWARD_D_INPUT].size());
  for (int64_t i = 0; i < std::ssize(d_out); ++i) {
    add_row(sums[i / outputs * width], {d_out[i]},
            run_of(in.args[CK_INPUT_BACKWARD_WEIGHT], i % outputs, width));
  }
  finish(sums, out[CK_INPUT_BACKWARD_D_INPUT]);
}

void linear_weight_backward(const Problem& in, Solution& out) {
  const Values d_out = factor_beside(in, CK_WEIGHT_BACKWARD_D_OUT, CK_WEIGHT_BACKWARD_INPUT);
  const int64_t outputs = extent(in, 'n');
  const int64_t width = extent(in, 'k');
  Sums sums = sums_from(in, CK_WEIGHT_BACKWARD_D_WEIGHT, 0);
  for (int64_t i = 0; i < std::ssize(d_out); ++i) {
    add_row(sums[i % outputs * width], {d_out[i]},
            run_of(in.args[CK_WEIGHT_BACKWARD_INPUT], i / outputs, width));
  }
  finish(sums, out[CK_WEIGHT_BACKWARD_D_WEIGHT]);
}

void bias_backward(const Problem& in, Solution& out) {
  Sums sums = sums_from(in, CK_BIAS_BACKWARD_D_BIAS, 0);
  for (int64_t t = 0; t < extent(in, 't'); ++t) {
    add_row(sums[0], {1}, run_of(in.args[CK_BIAS_BACKWARD_D_OUT], t, extent(in, 'n')));
  }
  finish(sums, out[CK_BIAS_BACKWARD_D_BIAS]);
}

void linear_cross_entropy(const Problem& in, Solution& out) {
  const Values input = factor_beside(in, CK_LOSS_INPUT, CK_LOSS_WEIGHT);
  const Values weight = factor_beside(in, CK_LOSS_WEIGHT, CK_LOSS_INPUT);
  const bool in_bf16 = may_round_partner(in, CK_LOSS_INPUT) || may_round_partner(in, CK_LOSS_WEIGHT);
  const int64_t depth = extent(in, 'k');
  const double label_error = sum_error(std::max(extent(in, 't'), extent(in, 'n')));
  const double cap = in.op.real(CK_LOSS_CAP);
  Sums d_input(input.size());
  Sums d_weight = sums_from(in, CK_LOSS_D_WEIGHT, weight.size());
  for (int64_t t = 0; t < extent(in, 't'); ++t) {
    const Row x = run_of(input, t, depth);
    const Estimate share{in.args[CK_LOSS_SHARES][t]};
    if (share.value == 0) continue;
    const int64_t label = std::llround(in.args[CK_LOSS_LABELS][t]);
    std::vector<Estimate> logits = scores_of(x, weight, 1);
    for (Estimate& logit : logits) logit = capped(logit, cap);
    const auto [probabilities, log_total] = distribution_of(logits);
    out[CK_LOSS_LOSS][t] = share * (log_total - logits[label]);
    for (int64_t n = 0; n < extent(in, 'n'); ++n) {
      // A kernel may take the label off before it rounds and sums the probabilities, or after.
      const Estimate p = probabilities[n];
      Estimate excess = n == label ? p - Estimate{1, label_error} : p;
      if (in_bf16) excess.error += bf16_unit * std::max(p.value, std::abs(excess.value));
      Estimate d_logit = share * excess;
      if (cap != 0)
        d_logit = d_logit * (Estimate{1} - logits[n] * logits[n] * Estimate{1 / cap} * Estimate{1 / cap});
      add_loss_term(d_input[t * depth], d_logit, run_of(weight, n, depth),
                    run_of(in.args[CK_LOSS_WEIGHT], n, depth));
      add_loss_term(d_weight[n * depth], d_logit, x, run_of(in.args[CK_LOSS_INPUT], t, depth));
    }
  }
  finish(d_input, out[CK_LOSS_D_INPUT]);
  finish(d_weight, out[CK_LOSS_D_WEIGHT]);
}

}  // namespace ck::conformance::references
