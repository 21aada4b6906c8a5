// The ops of <ckernel/training_ops.h> in float64, written from that header alone.
#include <algorithm>
#include <limits>

#include <ckernel/training_ops.h>

#include "conformance/references/reference_parts.hpp"

namespace ck::conformance {
namespace {

/// A sum that a kernel may take in any order, with its start as one of the terms.
class Sum {
 public:
  explicit Sum(double start = 0) : value_(start), size_(std::abs(start)) {}

  void add(Estimate a, double factor = 1) {
    value_ += a.value * factor;
    size_ += std::abs(a.value * factor);
    error_ += a.error * std::abs(factor);
    ++terms_;
  }
  /// For what the terms' own errors leave out.
  void allow(double error) { error_ += error; }
  Estimate total() const { return {value_, error_ + size_ * sum_error(terms_)}; }

 private:
  double value_;
  double size_;
  double error_ = 0;
  int64_t terms_ = 0;
};

using Sums = std::vector<Sum>;

/// One for each element of `arg`. They start from its values, if it is an input or state.
Sums sums_from(const Problem& in, int arg, size_t count) {
  const bool has_values = in.op.operands[arg] && in.op.spec->args[arg].direction != Direction::out;
  return has_values ? Sums(in.args[arg].begin(), in.args[arg].end()) : Sums(count);
}

/// Adds weight * row to the run of sums that starts at `first`.
void add_row(Sum& first, Estimate weight, Row row) {
  for (size_t i = 0; i < row.size(); ++i) (&first)[i].add(weight, row[i]);
}

/// Does nothing for an absent argument.
void finish(const Sums& sums, std::vector<Estimate>& out) {
  for (size_t i = 0; i < out.size(); ++i) out[i] = sums[i].total();
}

bool may_round_partner(const Problem& in, int arg) {
  return in.licence == Licence::bf16 && in.op.operands[arg]->dtype == DType::bf16;
}

/// Argument `arg` as its product with `partner` may see it.
Values factor_beside(const Problem& in, int arg, int partner) {
  return may_round_partner(in, partner) ? rounded(DType::bf16, in.args[arg]) : in.args[arg];
}

struct Distribution {
  std::vector<Estimate> probabilities;
  Estimate log_total;
};

/// The softmax of the query's products with `keys`, a run of rows. Unlike those of softmax(), its
/// errors are complete: a gradient has no mean in which a common factor would cancel.
Distribution distribution_of(Row query, Row keys, double scale) {
  // An exponential may give 0 in place of a subnormal.
  constexpr double flushed = 0x1p-125;
  std::vector<Estimate> scores;
  for (size_t at = 0; at < keys.size(); at += query.size()) {
    scores.push_back(dot(query, keys.subspan(at, query.size())) * Estimate{scale});
  }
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
    score = {std::exp(exponent), std::exp(exponent) * std::expm1(error) + flushed};
  }
  return {std::move(scores), log_total};
}

void cast(const Problem& in, Solution& out) {
  const double scale = static_cast<float>(in.op.real(CK_CAST_SCALE));
  std::ranges::transform(in.args[CK_CAST_INPUT], out[CK_CAST_OUT].begin(),
                         [&](double x) { return Estimate{x * scale}; });
}

/// One head of one row in a packed attention, and the rows that it sees.
struct Query {
  /// Where it lies in q, and where its first key lies in k.
  int64_t at;
  int64_t first_key;
  Row values;
  Row keys;
  Row seen_values;
};

void for_each_query(const Problem& in, const auto& visit) {
  const int64_t width = in.op.integer(CK_ATTENTION_HEAD_DIM);
  const int64_t window = in.op.integer(CK_ATTENTION_WINDOW);
  const int64_t heads = extent(in, 'h');
  for (int64_t head = 0; head < heads; ++head) {
    const int64_t kv_column = head * extent(in, 'u') / extent(in, 'w') * width;
    Values keys;
    Values values;
    for (int64_t t = 0, start = 0; t < extent(in, 't'); ++t) {
      const auto append = [&](Values& to, int arg) {
        std::ranges::copy(Row(in.args[arg]).subspan(t * extent(in, 'u') + kv_column, width),
                          std::back_inserter(to));
      };
      append(keys, CK_PACKED_K);
      append(values, CK_PACKED_V);
      if (in.args[CK_PACKED_POSITIONS][t] == 0) start = t;
      const int64_t first = window == 0 ? start : std::max(start, t + 1 - window);
      visit(Query{(t * heads + head) * width, first * extent(in, 'u') + kv_column,
                  run_of(in.args[CK_PACKED_Q], t * heads + head, width), Row(keys).subspan(first * width),
                  Row(values).subspan(first * width)});
    }
  }
}

void packed_attention(const Problem& in, Solution& out) {
  for_each_query(in, [&](const Query& query) {
    const double scale = attention_scale(in.op);
    const std::span means = std::span(out[CK_PACKED_OUT]).subspan(query.at, query.values.size());
    mix(softmax(query.values, query.keys, scale, false), query.seen_values, {}, means);
    // Weights that come from the logarithm of their total, as the gradients' do, all share its rounding.
    const double log_total = distribution_of(query.values, query.keys, scale).log_total.value;
    for (Estimate& mean : means) mean.error += 2 * fp32_unit * std::abs(log_total * mean.value);
  });
}

void packed_attention_backward(const Problem& in, Solution& out) {
  const double scale = attention_scale(in.op);
  const int64_t width = in.op.integer(CK_ATTENTION_HEAD_DIM);
  Sums d_q(out[CK_PACKED_BACKWARD_D_Q].size());
  Sums d_k(out[CK_PACKED_BACKWARD_D_K].size());
  Sums d_v(d_k.size());
  for_each_query(in, [&](const Query& query) {
    const Row d_out = Row(in.args[CK_PACKED_BACKWARD_D_OUT]).subspan(query.at, width);
    const std::vector<Estimate> weights = distribution_of(query.values, query.keys, scale).probabilities;
    const int64_t seen = std::ssize(weights);
    std::vector<Estimate> d_weights(seen);
    Sum mean;
    for (int64_t s = 0; s < seen; ++s) {
      d_weights[s] = dot(d_out, query.seen_values.subspan(s * width, width));
      mean.add(weights[s] * d_weights[s]);
      // The mean is also d_out times the op's output, which takes the two sums in the other order.
      mean.allow(weights[s].value * d_weights[s].error * sum_error(seen) / sum_error(width));
    }
    const Estimate d_mean = mean.total();
    for (int64_t s = 0; s < seen; ++s) {
      const Estimate d_product = weights[s] * (d_weights[s] - d_mean) * Estimate{scale};
      const int64_t key = query.first_key + s * extent(in, 'u');
      add_row(d_q[query.at], d_product, query.keys.subspan(s * width, width));
      add_row(d_k[key], d_product, query.values);
      add_row(d_v[key], weights[s], d_out);
    }
  });
  finish(d_q, out[CK_PACKED_BACKWARD_D_Q]);
  finish(d_k, out[CK_PACKED_BACKWARD_D_K]);
  finish(d_v, out[CK_PACKED_BACKWARD_D_V]);
}

/// Adds d_logit times a row that a kernel may take either as it is `given` or as the logits `saw` it.
void add_loss_term(Sum& first, Estimate d_logit, Row saw, Row given) {
  add_row(first, d_logit, saw);
  for (size_t k = 0; k < saw.size(); ++k) (&first)[k].allow(std::abs(d_logit.value * (saw[k] - given[k])));
}

void linear_cross_entropy(const Problem& in, Solution& out) {
  const Values input = factor_beside(in, CK_LOSS_INPUT, CK_LOSS_WEIGHT);
  const Values weight = factor_beside(in, CK_LOSS_WEIGHT, CK_LOSS_INPUT);
  const bool in_bf16 = may_round_partner(in, CK_LOSS_INPUT) || may_round_partner(in, CK_LOSS_WEIGHT);
  const int64_t depth = extent(in, 'k');
  const double label_error = sum_error(std::max(extent(in, 't'), extent(in, 'n')));
  Sums d_input(input.size());
  Sums d_weight = sums_from(in, CK_LOSS_D_WEIGHT, weight.size());
  for (int64_t t = 0; t < extent(in, 't'); ++t) {
    const Row x = run_of(input, t, depth);
    const Estimate share{in.args[CK_LOSS_SHARES][t]};
    if (share.value == 0) continue;
    const int64_t label = std::llround(in.args[CK_LOSS_LABELS][t]);
    const auto [probabilities, log_total] = distribution_of(x, weight, 1);
    out[CK_LOSS_LOSS][t] = share * (log_total - dot(x, run_of(weight, label, depth)));
    for (int64_t n = 0; n < extent(in, 'n'); ++n) {
      // A kernel may take the label off before it rounds and sums the probabilities, or after.
      const Estimate p = probabilities[n];
      Estimate excess = n == label ? p - Estimate{1, label_error} : p;
      if (in_bf16) excess.error += bf16_unit * std::max(p.value, std::abs(excess.value));
      const Estimate d_logit = share * excess;
      add_loss_term(d_input[t * depth], d_logit, run_of(weight, n, depth),
                    run_of(in.args[CK_LOSS_WEIGHT], n, depth));
      add_loss_term(d_weight[n * depth], d_logit, x, run_of(in.args[CK_LOSS_INPUT], t, depth));
    }
  }
  finish(d_input, out[CK_LOSS_D_INPUT]);
  finish(d_weight, out[CK_LOSS_D_WEIGHT]);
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

void embedding_backward(const Problem& in, Solution& out) {
  const int64_t width = extent(in, 'e');
  Sums sums = sums_from(in, CK_EMBEDDING_BACKWARD_D_TABLE, 0);
  for (int64_t t = 0; const double id : in.args[CK_EMBEDDING_BACKWARD_IDS]) {
    const Row d_out = run_of(in.args[CK_EMBEDDING_BACKWARD_D_OUT], t++, width);
    if (std::llround(id) != in.op.integer(CK_EMBEDDING_BACKWARD_PADDING_ID))
      add_row(sums[std::llround(id) * width], {1}, d_out);
  }
  finish(sums, out[CK_EMBEDDING_BACKWARD_D_TABLE]);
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

void activation_backward(const Problem& in, Solution& out) {
  const int64_t function = in.op.integer(CK_ACTIVATION_FUNCTION);
  const bool has_factor = in.op.operands[CK_ACTIVATION_BACKWARD_FACTOR].has_value();
  for (size_t i = 0; i < out[CK_ACTIVATION_BACKWARD_D_INPUT].size(); ++i) {
    const double x = in.args[CK_ACTIVATION_BACKWARD_INPUT][i];
    const Estimate d_out{in.args[CK_ACTIVATION_BACKWARD_D_OUT][i]};
    const Estimate factor{has_factor ? in.args[CK_ACTIVATION_BACKWARD_FACTOR][i] : 1};
    out[CK_ACTIVATION_BACKWARD_D_INPUT][i] = d_out * factor * slope(function, x);
    if (in.op.operands[CK_ACTIVATION_BACKWARD_D_FACTOR]) {
      out[CK_ACTIVATION_BACKWARD_D_FACTOR][i] = d_out * activate(function, {x});
    }
  }
}

template <bool Centred>
void norm_backward(const Problem& in, Solution& out) {
  const Values& gamma = in.args[CK_NORM_BACKWARD_GAMMA];
  const int64_t length = std::ssize(gamma);
  const Estimate share{1 / static_cast<double>(length), fp32_unit / static_cast<double>(length)};
  const bool has_residual = in.op.operands[CK_NORM_BACKWARD_RESIDUAL].has_value();
  Sums d_gamma = sums_from(in, CK_NORM_BACKWARD_D_GAMMA, length);
  Sums d_beta = Centred ? sums_from(in, CK_NORM_BACKWARD_D_BETA, length) : Sums(length);
  for (int64_t run = 0; run < std::ssize(in.args[CK_NORM_BACKWARD_INPUT]) / length; ++run) {
    const Row x = run_of(in.args[CK_NORM_BACKWARD_INPUT], run, length);
    const Row d_out = run_of(in.args[CK_NORM_BACKWARD_D_OUT], run, length);
    const Moments moments = moments_of(x, Centred, in.op.real(CK_NORM_EPS));
    Sum along;
    for (int64_t i = 0; i < length; ++i) {
      along.add(moments.normalise(x[i]), d_out[i] * gamma[i]);
      d_gamma[i].add(moments.normalise(x[i]), d_out[i]);
      d_beta[i].add({d_out[i]});
    }
    const Estimate mean = Centred ? dot(d_out, gamma) * share : Estimate{};
    const Estimate mean_along = along.total() * share;
    for (int64_t i = 0; i < length; ++i) {
      const int64_t at = run * length + i;
      const Estimate residual{has_residual ? in.args[CK_NORM_BACKWARD_RESIDUAL][at] : 0};
      // The residual may come first, and the scale may go into each term.
      out[CK_NORM_BACKWARD_D_INPUT][at] = residual + moments.scale * Estimate{d_out[i]} * Estimate{gamma[i]} -
                                          moments.scale * mean -
                                          moments.scale * moments.normalise(x[i]) * mean_along;
    }
  }
  finish(d_gamma, out[CK_NORM_BACKWARD_D_GAMMA]);
  if (Centred) finish(d_beta, out[CK_NORM_BACKWARD_D_BETA]);
}

void sum_of_squares(const Problem& in, Solution& out) {
  for (int64_t r = 0; r < extent(in, 'r'); ++r) {
    const Row x = run_of(in.args[CK_SQUARES_INPUT], r, extent(in, 'c'));
    out[CK_SQUARES_OUT][r] = dot(x, x);
  }
}

Estimate reciprocal(Estimate x) {
  return {1 / x.value, (x.error / std::abs(x.value) + 4 * fp32_unit) / std::abs(x.value)};
}

Estimate root(Estimate x) {
  // The square may have been flushed to zero.
  const double least = std::max(x.value - x.error - 0x1p-110, 0.0);
  return {std::sqrt(x.value), std::sqrt(x.value) * (1 + 4 * fp32_unit) - std::sqrt(least)};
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
    change.error += 0x1p-125 * std::abs(step.value) / in.op.real(CK_ADAMW_EPS);
    out[CK_ADAMW_WEIGHT][i] = old(CK_ADAMW_WEIGHT) * (one - rate * attr(CK_ADAMW_DECAY)) - change;
  }
  if (in.op.operands[CK_ADAMW_ROUNDED]) out[CK_ADAMW_ROUNDED] = out[CK_ADAMW_WEIGHT];
}

}  // namespace

Reference training_reference(std::string_view op) {
  static const ByName<Reference> references{{"cast", cast},
                                            {"packed_attention", packed_attention},
                                            {"packed_attention_backward", packed_attention_backward},
                                            {"linear_cross_entropy", linear_cross_entropy},
                                            {"linear_input_backward", linear_input_backward},
                                            {"linear_weight_backward", linear_weight_backward},
                                            {"bias_backward", bias_backward},
                                            {"embedding_backward", embedding_backward},
                                            {"activation_backward", activation_backward},
                                            {"rmsnorm_backward", norm_backward<false>},
                                            {"layernorm_backward", norm_backward<true>},
                                            {"sum_of_squares", sum_of_squares},
                                            {"adamw", adamw}};
  const auto found = references.find(op);
  return found == references.end() ? nullptr : found->second;
}

}  // namespace ck::conformance
