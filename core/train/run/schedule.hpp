#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace ck {

/// Linear warm-up, then cosine decay, as transformers' get_cosine_with_min_lr_schedule_with_warmup.
struct Schedule {
  int64_t steps = 1;
  int64_t warmup = 0;
  double peak = 0;
  double floor = 0;

  /// `step` counts from 0.
  double rate(int64_t step) const {
    if (step < warmup) return peak * static_cast<double>(step) / static_cast<double>(warmup);
    const double done = static_cast<double>(step - warmup) / static_cast<double>(steps - warmup);
    return floor + (peak - floor) * (1 + std::cos(std::numbers::pi * done)) / 2;
  }
};

/// What torch's clip_grad_norm_ multiplies gradients by. A limit of 0 is none.
inline double clip_factor(double norm, double limit) {
  return limit == 0 ? 1 : std::fmin(1, limit / (norm + 1e-6));
}

}  // namespace ck
