// The ops that work element by element.
#include <algorithm>
#include <functional>
#include <limits>

#include "conformance/references/parts.hpp"

namespace ck::conformance::references {
namespace {

template <class Operation>
void binary(const Problem& in, Solution& out) {
  std::ranges::transform(in.args[CK_BINARY_A], in.args[CK_BINARY_B], out[CK_BINARY_OUT].begin(),
                         [](double a, double b) { return Estimate{Operation()(a, b)}; });
}

}  // namespace

void add(const Problem& in, Solution& out) { binary<std::plus<>>(in, out); }
void mul(const Problem& in, Solution& out) { binary<std::multiplies<>>(in, out); }

void add_vector(const Problem& in, Solution& out) {
  const Estimate factor = Estimate{in.op.real(CK_ADD_VECTOR_FACTOR)} * Estimate{1};
  for (int64_t i = 0; Estimate & result : out[CK_ADD_VECTOR_OUT]) {
    result = Estimate{in.args[CK_ADD_VECTOR_INPUT][i]} +
             factor * Estimate{in.args[CK_ADD_VECTOR_VECTOR][i % extent(in, 'e')]};
    ++i;
  }
}

void mul_groups(const Problem& in, Solution& out) {
  const int64_t width = extent(in, 'e');
  const int64_t groups = extent(in, 'g');
  for (int64_t i = 0; Estimate & result : out[CK_BINARY_OUT]) {
    result = {in.args[CK_BINARY_A][i] *
              in.args[CK_BINARY_B][i / width * groups + i % width * groups / width]};
    ++i;
  }
}

void dot_groups(const Problem& in, Solution& out) {
  const int64_t size = extent(in, 'e') / extent(in, 'g');
  for (int64_t i = 0; i < std::ssize(out[CK_BINARY_OUT]); ++i)
    out[CK_BINARY_OUT][i] = dot(run_of(in.args[CK_BINARY_A], i, size), run_of(in.args[CK_BINARY_B], i, size));
}

void dropout(const Problem& in, Solution& out) {
  const int64_t width = extent(in, 'e');
  for (int64_t i = 0; i < std::ssize(out[CK_DROPOUT_OUT]); ++i) {
    const double factor = kept(in.op.real(CK_DROPOUT_RATE), in.args[CK_DROPOUT_KEYS][i / width],
                               {in.op.integer(CK_DROPOUT_SALT), i % width});
    const double residual = in.op.operands[CK_DROPOUT_RESIDUAL] ? in.args[CK_DROPOUT_RESIDUAL][i] : 0;
    out[CK_DROPOUT_OUT][i] =
        Estimate{in.args[CK_DROPOUT_INPUT][i]} * Estimate{factor, fp32_unit * factor} + Estimate{residual};
  }
}

void scale(const Problem& in, Solution& out) {
  const double gain = in.op.operands[CK_SCALE_GAIN] ? in.args[CK_SCALE_GAIN][0] : 1;
  const Estimate factor = Estimate{in.op.real(CK_SCALE_FACTOR)} * Estimate{1} * Estimate{gain};
  const double cap = in.op.real(CK_SCALE_CAP);
  std::ranges::transform(in.args[CK_SCALE_INPUT], out[CK_SCALE_OUT].begin(), [&](double x) {
    const Estimate y = Estimate{x} * factor;
    if (cap == 0) return y;
    const double capped = cap * std::tanh(y.value / cap);
    // The quotient may be a subnormal.
    return Estimate{capped, 20 * fp32_unit * std::abs(capped) + cap * std::numeric_limits<float>::min()};
  });
}

void position_scale(const Problem& in, Solution& out) {
  const auto period = static_cast<double>(in.op.integer(CK_POSITION_SCALE_PERIOD));
  for (int64_t i = 0; Estimate & result : out[CK_POSITION_SCALE_OUT]) {
    const double logarithm =
        std::log(1 + std::floor(in.args[CK_POSITION_SCALE_POSITIONS][i / extent(in, 'e')] / period));
    const Estimate rise =
        Estimate{in.op.real(CK_POSITION_SCALE_BETA)} * Estimate{logarithm, 4 * fp32_unit * logarithm};
    result = Estimate{in.args[CK_POSITION_SCALE_INPUT][i++]} * (Estimate{1} + rise);
  }
}

void activation(const Problem& in, Solution& out) {
  for (size_t i = 0; Estimate & result : out[CK_ACTIVATION_OUT]) {
    result = activate(in.op.integer(CK_ACTIVATION_FUNCTION), {in.args[CK_ACTIVATION_INPUT][i]});
    if (in.op.operands[CK_ACTIVATION_FACTOR]) result = result * Estimate{in.args[CK_ACTIVATION_FACTOR][i]};
    ++i;
  }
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

void cast(const Problem& in, Solution& out) {
  const double scale = static_cast<float>(in.op.real(CK_CAST_SCALE));
  std::ranges::transform(in.args[CK_CAST_INPUT], out[CK_CAST_OUT].begin(),
                         [&](double x) { return Estimate{x * scale}; });
}

}  // namespace ck::conformance::references
