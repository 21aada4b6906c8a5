#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <span>

#include "sdk/kernel.hpp"

namespace ck::scalar {

double dot_of(const auto* a, const auto* b, int64_t count) {
  return std::inner_product(a, a + count, b, 0.0, std::plus(), std::multiplies<double>());
}

/// `vector` times row `index` of a matrix of any dtype.
inline double times_row(const float* vector, const ck_tensor* matrix, int64_t index) {
  double sum = 0;
  sdk::for_each_in_row(matrix, index, [&](int64_t i, double value) { sum += vector[i] * value; });
  return sum;
}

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
