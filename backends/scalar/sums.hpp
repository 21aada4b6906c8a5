#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "sdk/kernel.hpp"

namespace ck::scalar {

/// A weighted sum of rows, kept in scratch memory.
class RowSum {
 public:
  RowSum(void* scratch, int64_t width) : sums_(static_cast<double*>(scratch), width) {
    std::ranges::fill(sums_, 0);
  }

  void add(double weight, const float* values) const {
    for (double& sum : sums_) sum += weight * *values++;
  }
  void add(double weight, const ck_tensor* matrix, int64_t index) const {
    sdk::for_each_in_row(matrix, index, [&](int64_t i, float value) { sums_[i] += weight * value; });
  }
  void store(float* out) const {
    for (const double sum : sums_) *out++ = static_cast<float>(sum);
  }

 private:
  std::span<double> sums_;
};

/// The logarithm of the sum of exp(value(i)), for i from `first` up to `end`.
double log_sum_exp(int64_t first, int64_t end, const auto& value) {
  double highest = std::numeric_limits<double>::lowest();
  double total = 0;
  for (int64_t i = first; i < end; ++i) {
    const double x = value(i);
    total = x > highest ? total * std::exp(highest - x) + 1 : total + std::exp(x - highest);
    highest = std::max(highest, x);
  }
  return highest + std::log(total);
}

}  // namespace ck::scalar
