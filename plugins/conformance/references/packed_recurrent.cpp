// The recurrent ops' forms for training, and their gradients.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "conformance/references/recurrent.hpp"

namespace ck::conformance::references {
namespace {

/// A problem's inputs as the op with state numbers them, on one slot of zeros.
class WithState {
 public:
  WithState(const Problem& in, int64_t state_elements) : op_(in.op), args_(in.args) {
    op_.extents['n'] = 1;
    op_.operands.insert(op_.operands.begin() + CK_RECURRENT_STATE, 2, std::nullopt);
    args_.insert(args_.begin() + CK_RECURRENT_STATE, {Values(state_elements), Values()});
    args_[CK_RECURRENT_POSITIONS][0] = 0;
  }

  static WithState of_scan(const Problem& in) {
    WithState scan(in, extent(in, 'w') * extent(in, 'd'));
    if (in.op.integer(CK_PACKED_SCAN_RATE_FORM) == CK_RATE_LOG) {
      for (double& rate : scan.args_[CK_SCAN_RATE]) rate = -std::exp(rate);
    }
    return scan;
  }

  static WithState of_convolution(const Problem& in) {
    const int64_t kept = std::max<int64_t>(1, (extent(in, 'k') - 1) * in.op.integer(CK_CONV_DILATION));
    WithState convolution(in, kept * extent(in, 'c'));
    convolution.op_.extents['p'] = kept;
    return convolution;
  }

  Problem problem() const { return {.op = op_, .args = args_, .minimums = minimums_}; }

  void solve_by(void (*reference)(const Problem&, Solution&), Solution& out) const {
    Solution both = out;
    both[CK_RECURRENT_STATE].resize(args_[CK_RECURRENT_STATE].size());
    reference(problem(), both);
    out[CK_RECURRENT_OUT] = both[CK_RECURRENT_OUT];
  }

 private:
  OpInstance op_;
  std::vector<Values> args_;
  std::vector<Values> minimums_;
};

void for_each_sequence(const Problem& in, const auto& visit) {
  for (int64_t first = 0, end = 1; first < extent(in, 't'); ++end) {
    if (end == extent(in, 't') || in.args[CK_RECURRENT_POSITIONS][end] == 0)
      visit(std::exchange(first, end), end);
  }
}

Estimate logistic_of(Estimate x) {
  const double value = 1 / (1 + std::exp(-x.value));
  return {value, value * (x.error + (4 * std::abs(x.value) + 8) * fp32_unit) + subnormal_error};
}

/// A vector, and a bound on the length of its error. Bounds on each element would grow with every token of
/// the delta rule, which mixes them.
class Arrow {
 public:
  explicit Arrow(size_t size) : values_(size) {}
  explicit Arrow(const Estimates& elements) {
    for (const Estimate& element : elements) {
      values_.push_back(element.value);
      error_ = std::hypot(error_, element.error);
    }
    measure();
  }

  Estimate operator[](size_t i) const { return {values_[i], error_}; }
  Estimate dot_with(const Arrow& other) const {
    return {std::inner_product(values_.begin(), values_.end(), other.values_.begin(), 0.0),
            error_ * other.length_ + (length_ + error_) * other.error_ +
                length_ * other.length_ * sum_error(std::ssize(values_))};
  }
  void scale(Estimate factor) {
    for (double& value : values_) value *= factor.value;
    error_ = (Estimate{length_, error_} * factor).error;
    length_ *= std::abs(factor.value);
  }
  void add(Estimate factor, const Arrow& other) {
    for (size_t i = 0; i < values_.size(); ++i) values_[i] += factor.value * other.values_[i];
    error_ += (Estimate{other.length_, other.error_} * factor).error + fp32_unit * length_;
    measure();
  }
  /// Does steps that never lengthen the error that the vector came with, as if it had none.
  void contract(const auto& steps) {
    const double carried = std::exchange(error_, 0);
    steps();
    error_ += carried;
  }

 private:
  void measure() {
    length_ = std::sqrt(std::inner_product(values_.begin(), values_.end(), values_.begin(), 0.0));
  }

  Values values_;
  double length_ = 0;
  double error_ = 0;
};

/// Either scan is S = decay * S, and then S += key (gain * residue)^T. The residue is the value, less S^T key
/// for the delta rule. Each column of S goes forward token by token, and its gradient comes back.
class ScanGradients {
 public:
  ScanGradients(const Problem& packed, Solution& out, bool is_delta)
      : with_state_(WithState::of_scan(packed)),
        in_(with_state_.problem()),
        out_(out),
        is_delta_(is_delta),
        d_vectors_(extent(in_, 't') * 2 * groups_, Arrow(depth_)) {}

  void run() {
    for (head_ = 0; head_ < heads_; ++head_) {
      for_each_sequence(in_, [this](int64_t first, int64_t end) {
        std::vector<Token> tokens;
        for (int64_t t = first; t < end; ++t) tokens.push_back(token_at(t));
        for (int64_t e = 0; e < width_; ++e) differentiate_column(tokens, e);
        for (const Token& token : tokens) write_gates(token);
      });
    }
    for (int64_t t = 0; t < extent(in_, 't'); ++t) {
      for (int64_t vector = 0; vector < 2 * groups_; ++vector) write_vector(t, vector);
    }
  }

 private:
  struct Token {
    int64_t t;
    Arrow query;
    Arrow key;
    Estimate step;
    Estimate gain;
    Estimate decay;
    Sum d_gain;
    Sum d_log_decay;
    Sum d_skip;
  };

  // Queries and keys are numbered together, as they lie in a row.
  int64_t group() const {
    return is_delta_ && in_.op.integer(CK_DELTA_KEY_ORDER) == CK_KEYS_TILED ? head_ % groups_
                                                                            : head_ / (heads_ / groups_);
  }
  int64_t query_number() const { return is_delta_ ? group() : groups_ + group(); }
  int64_t key_number() const { return is_delta_ ? groups_ + group() : group(); }
  int64_t vector_at(int64_t t, int64_t vector) const {
    return t * extent(in_, 'c') + (is_delta_ ? 0 : heads_ * width_) + vector * depth_;
  }
  int64_t value_at(int64_t t) const {
    return t * extent(in_, 'c') + (is_delta_ ? 2 * groups_ * depth_ : 0) + head_ * width_;
  }
  Row raw_vector(int64_t t, int64_t vector) const {
    return Row(in_.args[CK_RECURRENT_INPUT]).subspan(vector_at(t, vector), depth_);
  }
  double length_for(int64_t vector) const {
    return vector < groups_ ? 1 / std::sqrt(static_cast<double>(depth_)) : 1;
  }
  Arrow used_vector(int64_t t, int64_t vector) const {
    const Row raw = raw_vector(t, vector);
    if (is_delta_) return Arrow(unit_vector(raw, in_.op.real(CK_DELTA_EPS), length_for(vector)));
    return Arrow(exactly(raw));
  }

  Token token_at(int64_t t) const {
    const Estimate step = is_delta_ ? step_size(in_, t, head_) : limited_step(in_, step_size(in_, t, head_));
    const Estimate gain = is_delta_ ? logistic_of({in_.args[CK_DELTA_BETA][t * heads_ + head_]}) : step;
    return {t,
            used_vector(t, query_number()),
            used_vector(t, key_number()),
            step,
            gain,
            decay_of(in_, head_, step),
            Sum(),
            Sum(),
            Sum()};
  }

  void differentiate_column(std::vector<Token>& tokens, int64_t e) {
    const auto value = [&](int64_t t) { return Estimate{in_.args[CK_RECURRENT_INPUT][value_at(t) + e]}; };
    const auto d_out = [&](int64_t t) {
      return Estimate{in_.args[CK_RECURRENT_D_OUT][(t * heads_ + head_) * width_ + e]};
    };
    const auto residue = [&](const Token& token, const Arrow& decayed) {
      return is_delta_ ? value(token.t) - decayed.dot_with(token.key) : value(token.t);
    };
    std::vector<Arrow> decayed;
    Arrow state(depth_);
    for (const Token& token : tokens) {
      state.scale(token.decay);
      decayed.push_back(state);
      state.contract([&] { state.add(token.gain * residue(token, state), token.key); });
      d_vectors_[token.t * 2 * groups_ + query_number()].add(d_out(token.t), state);
    }
    Arrow d_state(depth_);
    for (size_t i = tokens.size(); i-- > 0;) {
      Token& token = tokens[i];
      Arrow& d_key = d_vectors_[token.t * 2 * groups_ + key_number()];
      d_state.add(d_out(token.t), token.query);
      d_key.add(token.gain * residue(token, decayed[i]), d_state);
      token.d_gain.add(d_state.dot_with(token.key) * residue(token, decayed[i]));
      Estimate d_value = token.gain * d_state.dot_with(token.key);
      if (is_delta_) {
        d_key.add(Estimate{} - d_value, decayed[i]);
        d_state.contract(
            [&] { d_state.add(Estimate{} - token.gain * d_state.dot_with(token.key), token.key); });
      } else {
        d_value = d_value + d_out(token.t) * Estimate{in_.args[CK_MAMBA2_SKIP][head_]};
        token.d_skip.add(d_out(token.t) * value(token.t));
      }
      out_[CK_SCAN_BACKWARD_D_INPUT][value_at(token.t) + e] = d_value;
      token.d_log_decay.add(d_state.dot_with(decayed[i]));
      d_state.scale(token.decay);
    }
  }

  /// 1 if the limits leave Mamba-2's step as it is, and anything from 0 to 1 if it is too near to tell.
  Estimate slope_of_limits(int64_t t) const {
    const Estimate step = step_size(in_, t, head_);
    const double margin = step.error + fp32_unit * step.value;
    const double rise =
        limited_step(in_, {step.value + margin}).value - limited_step(in_, {step.value - margin}).value;
    if (rise == 0) return {};
    return rise == (step.value + margin) - (step.value - margin) ? Estimate{1} : Estimate{0.5, 0.5};
  }

  void write_gates(const Token& token) const {
    const int64_t at = token.t * heads_ + head_;
    const double rate = in_.args[CK_SCAN_RATE][head_];
    const Estimate d_log_decay = token.d_log_decay.total();
    Estimate d_step = d_log_decay * Estimate{rate, 4 * fp32_unit * std::abs(rate)};
    const bool is_log = in_.op.integer(CK_PACKED_SCAN_RATE_FORM) == CK_RATE_LOG;
    out_[CK_SCAN_BACKWARD_D_RATE][at] = (is_log ? d_step : d_log_decay) * token.step;
    if (is_delta_) {
      out_[CK_SCAN_BACKWARD_D_OWN][at] = token.d_gain.total() * token.gain * (Estimate{1} - token.gain);
    } else {
      out_[CK_SCAN_BACKWARD_D_OWN][at] = token.d_skip.total();
      d_step = (d_step + token.d_gain.total()) * slope_of_limits(token.t);
    }
    out_[CK_SCAN_BACKWARD_D_DT][at] =
        d_step * logistic_of(Estimate{in_.args[CK_SCAN_DT][at]} + Estimate{in_.args[CK_SCAN_DT_BIAS][head_]});
  }

  void write_vector(int64_t t, int64_t vector) const {
    Arrow gradient = d_vectors_[t * 2 * groups_ + vector];
    if (is_delta_) {
      const Row raw = raw_vector(t, vector);
      const double eps = in_.op.real(CK_DELTA_EPS);
      const Arrow unit(unit_vector(raw, eps, 1));
      gradient.contract([&] { gradient.add(Estimate{} - gradient.dot_with(unit), unit); });
      gradient.scale(inverse_root(dot(raw, raw) + Estimate{eps}) * Estimate{length_for(vector)});
    }
    for (int64_t i = 0; i < depth_; ++i)
      out_[CK_SCAN_BACKWARD_D_INPUT][vector_at(t, vector) + i] = gradient[i];
  }

  WithState with_state_;
  Problem in_;
  Solution& out_;
  bool is_delta_;
  int64_t heads_ = extent(in_, 'h');
  int64_t groups_ = extent(in_, 'g');
  int64_t depth_ = extent(in_, 'd');
  int64_t width_ = extent(in_, 'e');
  /// For each row, of its queries and keys as they are used.
  std::vector<Arrow> d_vectors_;
  int64_t head_ = 0;
};

// No function's slope changes faster than its input, but for ReLU's.
Estimate slope_near(int64_t function, Estimate x) {
  if (function == CK_FUNCTION_RELU && std::abs(x.value) <= x.error + 0x1p-110) return {0.5, 0.5};
  const Estimate exact = slope(function, x.value);
  const bool is_curved = function != CK_FUNCTION_RELU && function != CK_FUNCTION_NONE;
  return {exact.value, exact.error + (is_curved ? x.error : 0)};
}

}  // namespace

void packed_conv(const Problem& in, Solution& out) {
  WithState::of_convolution(in).solve_by(causal_conv, out);
}
void packed_gated_delta(const Problem& in, Solution& out) {
  WithState::of_scan(in).solve_by(gated_delta, out);
}
void packed_mamba2_scan(const Problem& in, Solution& out) {
  WithState::of_scan(in).solve_by(mamba2_scan, out);
}

void packed_gated_delta_backward(const Problem& in, Solution& out) { ScanGradients(in, out, true).run(); }
void packed_mamba2_scan_backward(const Problem& in, Solution& out) { ScanGradients(in, out, false).run(); }

void packed_conv_backward(const Problem& in, Solution& out) {
  const int64_t channels = extent(in, 'c');
  const int64_t taps = extent(in, 'k');
  const int64_t dilation = in.op.integer(CK_CONV_DILATION);
  const int64_t function = in.op.integer(CK_CONV_ACTIVATION);
  const auto at = [&](int arg, int64_t i) { return Estimate{in.op.operands[arg] ? in.args[arg][i] : 1}; };
  const auto x = [&](int64_t i) { return at(CK_RECURRENT_INPUT, i) * at(CK_PACKED_CONV_BEFORE, i); };
  const auto set = [&](int arg, int64_t i, Estimate value) {
    if (in.op.operands[arg]) out[arg][i] = value;
  };
  Sums d_x(in.args[CK_RECURRENT_INPUT].size());
  Sums d_weight = sums_from(in, CK_CONV_BACKWARD_D_WEIGHT, channels * taps);
  Sums d_bias = sums_from(in, CK_CONV_BACKWARD_D_BIAS, channels);
  for_each_sequence(in, [&](int64_t first, int64_t end) {
    for (int64_t i = first * channels; i < end * channels; ++i) {
      const int64_t c = i % channels;
      const int64_t first_tap = std::max<int64_t>(0, taps - 1 - (i / channels - first) / dilation);
      const auto tapped = [&](int64_t k) { return i - (taps - 1 - k) * dilation * channels; };
      Sum sum(in.op.operands[CK_PACKED_CONV_BIAS] ? in.args[CK_PACKED_CONV_BIAS][c] : 0);
      for (int64_t k = first_tap; k < taps; ++k)
        sum.add(x(tapped(k)), in.args[CK_PACKED_CONV_WEIGHT][c * taps + k]);
      set(CK_CONV_BACKWARD_D_AFTER, i, at(CK_RECURRENT_D_OUT, i) * activate(function, sum.total()));
      const Estimate d_sum =
          at(CK_RECURRENT_D_OUT, i) * at(CK_PACKED_CONV_AFTER, i) * slope_near(function, sum.total());
      d_bias[c].add(d_sum);
      for (int64_t k = first_tap; k < taps; ++k) {
        d_x[tapped(k)].add(d_sum, in.args[CK_PACKED_CONV_WEIGHT][c * taps + k]);
        d_weight[c * taps + k].add(d_sum * x(tapped(k)));
      }
    }
  });
  for (int64_t i = 0; i < std::ssize(d_x); ++i) {
    set(CK_CONV_BACKWARD_D_INPUT, i, d_x[i].total() * at(CK_PACKED_CONV_BEFORE, i));
    set(CK_CONV_BACKWARD_D_BEFORE, i, d_x[i].total() * at(CK_RECURRENT_INPUT, i));
  }
  finish(d_weight, out[CK_CONV_BACKWARD_D_WEIGHT]);
  finish(d_bias, out[CK_CONV_BACKWARD_D_BIAS]);
}

}  // namespace ck::conformance::references
