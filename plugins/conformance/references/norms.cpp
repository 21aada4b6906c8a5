// The norms and their gradients.
#include <algorithm>

#include "conformance/references/parts.hpp"

namespace ck::conformance::references {
namespace {

/// What a norm finds in one run.
struct Moments {
  Estimate mean;
  Estimate scale;

  Estimate normalise(double x) const { return (Estimate{x} - mean) * scale; }
};

Moments moments_of(Row x, bool centred, double eps) {
  const Estimate share{1 / static_cast<double>(x.size())};
  const Estimate mean = centred ? dot(x, Values(x.size(), 1)) * share : Estimate{};
  Values deviations(x.size());
  std::ranges::transform(x, deviations.begin(), [&](double value) { return value - mean.value; });
  // A mean that is off by some amount adds its square to the variance.
  const Estimate variance = dot(deviations, deviations) * share + Estimate{eps, mean.error * mean.error};
  return {mean, inverse_root(variance)};
}

template <bool Centred, bool Shifted = Centred>
void norm(const Problem& in, Solution& out) {
  const Values& gamma = in.args[CK_NORM_GAMMA];
  const int64_t length = std::ssize(gamma);
  for (int64_t run = 0; run < std::ssize(in.args[CK_NORM_INPUT]) / length; ++run) {
    const Row x = run_of(in.args[CK_NORM_INPUT], run, length);
    const Moments moments = moments_of(x, Centred, in.op.real(CK_NORM_EPS));
    for (int64_t i = 0; i < length; ++i) {
      const Estimate scaled = moments.normalise(x[i]) * Estimate{gamma[i]};
      out[CK_NORM_OUT][run * length + i] = Shifted ? scaled + Estimate{in.args[CK_NORM_BETA][i]} : scaled;
    }
  }
}

/// `gains` has those of one run or of several, which take turns.
template <bool Centred>
void norm_backward(const Problem& in, Solution& out, const Values& gains, int64_t length) {
  const Estimate share{1 / static_cast<double>(length), fp32_unit / static_cast<double>(length)};
  const bool has_residual = in.op.operands[CK_NORM_BACKWARD_RESIDUAL].has_value();
  Sums d_gamma = sums_from(in, CK_NORM_BACKWARD_D_GAMMA, gains.size());
  Sums d_beta = Centred ? sums_from(in, CK_NORM_BACKWARD_D_BETA, length) : Sums(length);
  for (int64_t run = 0; run < std::ssize(in.args[CK_NORM_BACKWARD_INPUT]) / length; ++run) {
    const Row x = run_of(in.args[CK_NORM_BACKWARD_INPUT], run, length);
    const Row d_out = run_of(in.args[CK_NORM_BACKWARD_D_OUT], run, length);
    const Moments moments = moments_of(x, Centred, in.op.real(CK_NORM_EPS));
    const int64_t first_gain = run * length % std::ssize(gains);
    const Row gamma = Row(gains).subspan(first_gain, length);
    Sum along;
    for (int64_t i = 0; i < length; ++i) {
      along.add(moments.normalise(x[i]), d_out[i] * gamma[i]);
      d_gamma[first_gain + i].add(moments.normalise(x[i]), d_out[i]);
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

}  // namespace

void rms(const Problem& in, Solution& out) {
  const int64_t length = extent(in, 'g');
  auto to = out[CK_NORM_OUT].begin();
  for (int64_t run = 0; run < std::ssize(in.args[CK_NORM_INPUT]) / length; ++run) {
    const Row x = run_of(in.args[CK_NORM_INPUT], run, length);
    const Moments moments = moments_of(x, false, in.op.real(CK_NORM_EPS));
    for (const double value : x) *to++ = moments.normalise(value);
  }
}

void l2_normalize(const Problem& in, Solution& out) {
  const double eps = in.op.real(CK_NORM_EPS);
  auto to = out[CK_NORM_OUT].begin();
  for (int64_t t = 0; t < extent(in, 't'); ++t) {
    const Row x = run_of(in.args[CK_NORM_INPUT], t, extent(in, 'e'));
    const Estimate squares = dot(x, x);
    const Estimate scale = inverse_root({std::max(squares.value, eps * eps), squares.error});
    for (const double value : x) *to++ = Estimate{value} * scale;
  }
}

void gain_layernorm(const Problem& in, Solution& out) { norm<true, false>(in, out); }
void rmsnorm(const Problem& in, Solution& out) { norm<false>(in, out); }
void layernorm(const Problem& in, Solution& out) { norm<true>(in, out); }
void rmsnorm_backward(const Problem& in, Solution& out) {
  norm_backward<false>(in, out, in.args[CK_NORM_BACKWARD_GAMMA], extent(in, 'g'));
}
void layernorm_backward(const Problem& in, Solution& out) {
  norm_backward<true>(in, out, in.args[CK_NORM_BACKWARD_GAMMA], extent(in, 'e'));
}

void rms_backward(const Problem& in, Solution& out) {
  Values gains = in.args[CK_NORM_BACKWARD_GAMMA];
  gains.resize(extent(in, 'e'), 1);
  norm_backward<false>(in, out, gains, extent(in, 'g'));
}

}  // namespace ck::conformance::references
