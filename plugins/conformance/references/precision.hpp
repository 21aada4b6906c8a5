// All that conformance knows about dtypes and rounding.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "ir/dtype.hpp"

namespace ck::conformance {

/// The elements of a tensor, row-major.
using Values = std::vector<double>;

std::vector<std::byte> encode(DType dtype, std::span<const double> values);
Values decode(DType dtype, std::span<const std::byte> bytes, int64_t elements);
/// What its block takes off each weight, for the dtypes that have minimums. Empty for the others.
Values decode_minimums(DType dtype, std::span<const std::byte> bytes, int64_t elements);
/// What is left of the values once they are stored as `dtype`.
Values rounded(DType dtype, std::span<const double> values);

/// The input of a product. Each value may be off by its slack; an empty list means none.
struct RoundedInput {
  Values values;
  Values slack;
};

/// As <ckernel/ops.h> lets a kernel round it for quantised weights.
RoundedInput rounded_to_int8(const Values& input);
/// Whether attention on a cache of this dtype may multiply in bf16.
constexpr bool licenses_bf16(DType cache) { return cache == DType::fp16; }

/// The largest relative error of one rounding.
inline constexpr double fp32_unit = 0x1p-24;
inline constexpr double bf16_unit = 0x1p-8;
/// An exponential may give 0 in place of a subnormal, and a subnormal may be read as 0.
inline constexpr double subnormal_error = 0x1p-125;

/// The most that rounding to fp16 moves a value. Its subnormals are large enough to turn up in data.
inline double fp16_error(double value) { return std::max(0x1p-11 * std::abs(value), 0x1p-25); }

/// An exact value, and how far from it a correct kernel may be before it rounds to the output's dtype.
struct Estimate {
  double value = 0;
  double error = 0;
};

/// These add the error of one fp32 operation to those that the operands bring.
inline Estimate operator+(Estimate a, Estimate b) {
  const double sum = a.value + b.value;
  return {sum, a.error + b.error + fp32_unit * std::abs(sum)};
}
inline Estimate operator-(Estimate a, Estimate b) { return a + Estimate{-b.value, b.error}; }
inline Estimate operator*(Estimate a, Estimate b) {
  const double product = a.value * b.value;
  return {product, std::abs(a.value) * b.error + std::abs(b.value) * a.error + a.error * b.error +
                       fp32_unit * std::abs(product)};
}

/// The error of an fp32 sum of `terms` products in any order, as a share of the sum of their sizes.
/// Roundings to nearest add up like a random walk, and this is some nine standard deviations of it.
inline double sum_error(int64_t terms) { return (8 + 3 * std::sqrt(static_cast<double>(terms))) * fp32_unit; }

/// The values that an element of a tensor may have. Both ends are NaN where it must be a NaN.
struct Range {
  double low;
  double high;

  bool holds(double value) const {
    return std::isnan(low) ? std::isnan(value) : low <= value && value <= high;
  }
};

/// Rounding keeps order, so the ends are rounded instead of widened: a cast that truncates falls outside.
std::vector<Range> ranges_of(DType dtype, std::span<const Estimate> estimates);

}  // namespace ck::conformance
