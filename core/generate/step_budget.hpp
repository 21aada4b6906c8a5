#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace ck {

/// How many rows a step may have while jobs wait for their next token, going by the steps so far.
class StepBudget {
 public:
  /// With fewer rows, reading the weights takes most of a step's time.
  static constexpr int64_t cheap_rows = 16;

  StepBudget(double seconds, int64_t chunk) : seconds_(seconds), chunk_(chunk) {}

  /// Prompts always get some of them, however slow the machine is. Each step's decodes put off the first
  /// token of every prompt, so the more of those there are, the fewer and longer the steps.
  int64_t rows(int64_t decodes, int64_t prompts) const {
    if (seconds_ == 0) return chunk_;
    constexpr int64_t most_stretch = 4;
    const double seconds = seconds_ * static_cast<double>(std::min(prompts, most_stretch));
    const double in_time = seconds_per_row_ > 0 ? seconds / seconds_per_row_ : 0;
    const auto affordable = static_cast<int64_t>(std::min(in_time, static_cast<double>(chunk_)));
    // Powers of two and their halfway marks, so that a wavering estimate makes few plans.
    const auto wanted = static_cast<uint64_t>(std::max(affordable, decodes + cheap_rows));
    const uint64_t half = std::bit_floor(wanted) / 2;
    return std::min(chunk_, static_cast<int64_t>(wanted / half * half));
  }

  void note(int64_t rows, double seconds) {
    if (rows < cheap_rows) return;
    const double measured = seconds / static_cast<double>(rows);
    seconds_per_row_ = seconds_per_row_ > 0 ? (seconds_per_row_ + measured) / 2 : measured;
  }

 private:
  double seconds_;
  int64_t chunk_;
  double seconds_per_row_ = 0;
};

}  // namespace ck
