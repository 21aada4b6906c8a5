// The ops that carry state from one token to the next.
#include "conformance/references/recurrent.hpp"

#include <algorithm>
#include <cmath>

namespace ck::conformance::references {
namespace {

/// The state of the solution, which starts as the problem's.
class StateSlots {
 public:
  StateSlots(const Problem& in, Solution& out) : in_(in), state_(out[CK_RECURRENT_STATE]) {
    for (size_t i = 0; i < state_.size(); ++i) {
      const bool is_exact = in.state_errors.empty() || in.state_errors[CK_RECURRENT_STATE].empty();
      state_[i] = {in.args[CK_RECURRENT_STATE][i], is_exact ? 0 : in.state_errors[CK_RECURRENT_STATE][i]};
    }
  }

  /// The slot as row t finds it.
  std::span<Estimate> enter(int64_t t) const {
    const int64_t size = std::ssize(state_) / extent(in_, 'n');
    const double index = in_.op.operands[CK_RECURRENT_SEQUENCES] ? in_.args[CK_RECURRENT_SEQUENCES][t] : 0;
    const std::span<Estimate> slot = std::span(state_).subspan(static_cast<int64_t>(index) * size, size);
    if (in_.args[CK_RECURRENT_POSITIONS][t] == 0) std::ranges::fill(slot, Estimate{});
    return slot;
  }

 private:
  const Problem& in_;
  Estimates& state_;
};

/// One column of a head's state.
struct StateColumn {
  Estimate* top;
  int64_t stride;
  Estimate& operator[](size_t i) const { return top[static_cast<int64_t>(i) * stride]; }
};

/// Its product with `vector`, as if the column were exact.
Estimate read_out(StateColumn column, const Estimates& vector) {
  Sum sum;
  for (size_t i = 0; i < vector.size(); ++i) sum.add(vector[i], column[i].value);
  return sum.total();
}

// The rule mixes a column's elements, so bounds on each would grow with every token. But it never
// lengthens the column's error as a vector, and that length serves as each element's bound.
Estimate apply_delta(StateColumn column, const Estimates& q, const Estimates& k, double v, Estimate beta,
                     Estimate decay) {
  double carried = 0;
  for (size_t i = 0; i < k.size(); ++i) carried = std::max(carried, column[i].error);
  const Estimate change = beta * (Estimate{v} - decay * read_out(column, k));
  double squares = 0;
  for (size_t i = 0; i < k.size(); ++i) {
    column[i] = decay * Estimate{column[i].value} + k[i] * change;
    squares += column[i].error * column[i].error;
  }
  const double length = carried * (decay.value + decay.error) + std::sqrt(squares);
  for (size_t i = 0; i < k.size(); ++i) column[i].error = length;
  const Estimate result = read_out(column, q);
  return {result.value, result.error + length / std::sqrt(static_cast<double>(q.size()))};
}

}  // namespace

Estimate step_size(const Problem& in, int64_t t, int64_t head) {
  const Estimate x =
      Estimate{in.args[CK_SCAN_DT][t * extent(in, 'h') + head]} + Estimate{in.args[CK_SCAN_DT_BIAS][head]};
  const double value = x.value > 40 ? x.value : std::log1p(std::exp(x.value));
  // The slope is below both 1 and the value, and an exponential is off by a share of its argument.
  const double shift = x.error + 4 * fp32_unit * std::abs(x.value);
  return {value, std::min(1.0, value) * shift + 16 * fp32_unit * value + subnormal_error};
}

Estimate decay_of(const Problem& in, int64_t head, Estimate step) {
  const Estimate exponent = Estimate{in.args[CK_SCAN_RATE][head]} * step;
  const double value = std::exp(exponent.value);
  const double shift = exponent.error + (4 * std::abs(exponent.value) + 8) * fp32_unit;
  return {value, value * std::expm1(shift) + subnormal_error};
}

Estimates unit_vector(Row vector, double eps, double factor) {
  const double length = std::sqrt(dot(vector, vector).value + eps);
  Estimates result;
  for (const double x : vector) {
    const double value = x / length * factor;
    result.push_back({value, std::abs(value) * sum_error(std::ssize(vector))});
  }
  return result;
}

Estimate limited_step(const Problem& in, Estimate step) {
  const double most = in.op.real(CK_MAMBA2_MAX_STEP);
  step.value = std::max(step.value, in.op.real(CK_MAMBA2_MIN_STEP));
  if (most != 0) step.value = std::min(step.value, most);
  return {step.value, step.error + fp32_unit * step.value};
}

void causal_conv(const Problem& in, Solution& out) {
  const int64_t channels = extent(in, 'c');
  const int64_t taps = extent(in, 'k');
  const int64_t kept = extent(in, 'p');
  const auto times = [&](Estimate x, int arg, int64_t i) {
    return in.op.operands[arg] ? x * Estimate{in.args[arg][i]} : x;
  };
  const StateSlots slots(in, out);
  for (int64_t t = 0; t < extent(in, 't'); ++t) {
    const std::span<Estimate> slot = slots.enter(t);
    Estimates history(slot.begin(), slot.end());
    for (int64_t i = t * channels; i < (t + 1) * channels; ++i)
      history.push_back(times({in.args[CK_RECURRENT_INPUT][i]}, CK_CONV_BEFORE, i));
    for (int64_t c = 0; c < channels; ++c) {
      Sum sum(in.op.operands[CK_CONV_BIAS] ? in.args[CK_CONV_BIAS][c] : 0);
      for (int64_t k = 0; k < taps; ++k) {
        const int64_t age = (taps - 1 - k) * in.op.integer(CK_CONV_DILATION);
        sum.add(history[(kept - age) * channels + c], in.args[CK_CONV_WEIGHT][c * taps + k]);
      }
      out[CK_RECURRENT_OUT][t * channels + c] =
          times(activate(in.op.integer(CK_CONV_ACTIVATION), sum.total()), CK_CONV_AFTER, t * channels + c);
    }
    std::copy(history.begin() + channels, history.end(), slot.begin());
  }
}

void gated_delta(const Problem& in, Solution& out) {
  const int64_t heads = extent(in, 'h');
  const int64_t keys = extent(in, 'g');
  const int64_t depth = extent(in, 'd');
  const int64_t width = extent(in, 'e');
  const double eps = in.op.real(CK_DELTA_EPS);
  const StateSlots slots(in, out);
  for (int64_t t = 0; t < extent(in, 't'); ++t) {
    const std::span<Estimate> slot = slots.enter(t);
    const Row input = run_of(in.args[CK_RECURRENT_INPUT], t, extent(in, 'c'));
    for (int64_t h = 0; h < heads; ++h) {
      const int64_t key = in.op.integer(CK_DELTA_KEY_ORDER) == CK_KEYS_TILED ? h % keys : h / (heads / keys);
      const Estimates q =
          unit_vector(input.subspan(key * depth, depth), eps, 1 / std::sqrt(static_cast<double>(depth)));
      const Estimates k = unit_vector(input.subspan((keys + key) * depth, depth), eps, 1);
      const Estimate beta{1 / (1 + std::exp(-in.args[CK_DELTA_BETA][t * heads + h])), 8 * fp32_unit};
      const Estimate decay = decay_of(in, h, step_size(in, t, h));
      for (int64_t e = 0; e < width; ++e) {
        out[CK_RECURRENT_OUT][(t * heads + h) * width + e] =
            apply_delta({&slot[h * depth * width + e], width}, q, k, input[2 * keys * depth + h * width + e],
                        beta, decay);
      }
    }
  }
}

void mamba2_scan(const Problem& in, Solution& out) {
  const int64_t heads = extent(in, 'h');
  const int64_t groups = extent(in, 'g');
  const int64_t depth = extent(in, 'd');
  const int64_t width = extent(in, 'e');
  const StateSlots slots(in, out);
  for (int64_t t = 0; t < extent(in, 't'); ++t) {
    const std::span<Estimate> slot = slots.enter(t);
    const Row input = run_of(in.args[CK_RECURRENT_INPUT], t, extent(in, 'c'));
    for (int64_t h = 0; h < heads; ++h) {
      const Row b = input.subspan(heads * width + h / (heads / groups) * depth, depth);
      const Row c = input.subspan(heads * width + (groups + h / (heads / groups)) * depth, depth);
      const Estimate step = limited_step(in, step_size(in, t, h));
      const Estimate decay = decay_of(in, h, step);
      for (int64_t e = 0; e < width; ++e) {
        const Estimate x{input[h * width + e]};
        Sum sum;
        sum.add(x, in.args[CK_MAMBA2_SKIP][h]);
        for (int64_t d = 0; d < depth; ++d) {
          Estimate& element = slot[(h * depth + d) * width + e];
          element = decay * element + Estimate{b[d]} * (step * x);
          sum.add(element, c[d]);
        }
        out[CK_RECURRENT_OUT][(t * heads + h) * width + e] = sum.total();
      }
    }
  }
}

}  // namespace ck::conformance::references
