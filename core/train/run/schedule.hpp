#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace ck {

/// Leads a run that was made longer from the rate that it had come down to, up to its new curve.
struct Ramp {
  int64_t first = 0;
  int64_t steps = 0;
  float from = 0;
};

/// Linear warm-up, then cosine decay, as transformers' get_cosine_with_min_lr_schedule_with_warmup.
struct Schedule {
  int64_t steps = 1;
  int64_t warmup = 0;
  double peak = 0;
  double floor = 0;
  Ramp ramp;

  /// Of so many steps, those that warm up by default.
  static int64_t usual_warmup(int64_t steps) { return steps / 20; }

  /// `step` counts from 0.
  double rate(int64_t step) const {
    if (step < ramp.first || step >= ramp.first + ramp.steps) return curve(step);
    const double done = static_cast<double>(step - ramp.first) / static_cast<double>(ramp.steps);
    return std::lerp(double{ramp.from}, curve(step), done);
  }

  /// The same without the ramp.
  double curve(int64_t step) const {
    if (step < warmup) return peak * static_cast<double>(step) / static_cast<double>(warmup);
    if (steps == warmup) return peak;
    const double done = static_cast<double>(step - warmup) / static_cast<double>(steps - warmup);
    return floor + (peak - floor) * (1 + std::cos(std::numbers::pi * done)) / 2;
  }
};

/// What torch's clip_grad_norm_ multiplies gradients by. A limit of 0 is none.
inline double clip_factor(double norm, double limit) {
  return limit == 0 ? 1 : std::fmin(1, limit / (norm + 1e-6));
}

}  // namespace ck
