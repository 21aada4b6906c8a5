// What the references of several topics share. A reference is written from its op's formula in the public
// headers alone, and shares no code with any kernel.
#pragma once

#include <span>
#include <vector>

#include <ckernel/ops.h>
#include <ckernel/training_ops.h>

#include "builtin_op_list.hpp"
#include "conformance/references/references.hpp"

namespace ck::conformance::references {

// Each built-in op has a function of its name, or the program does not link.
#define CK_DECLARE_REFERENCE(name) void name(const Problem& in, Solution& out);
CK_EACH_BUILTIN_OP(CK_DECLARE_REFERENCE)
#undef CK_DECLARE_REFERENCE

using Row = std::span<const double>;
using Estimates = std::vector<Estimate>;

inline Estimates exactly(Row values) {
  Estimates estimates;
  for (const double value : values) estimates.push_back({value});
  return estimates;
}

inline int64_t extent(const Problem& in, char letter) { return in.op.extents.at(letter); }

/// Run `index` of those of `length` elements.
inline Row run_of(const Values& values, int64_t index, int64_t length) {
  return Row(values).subspan(index * length, length);
}

Estimate dot(Row a, Row b);
/// 1 / sqrt(x), for x above 0.
inline Estimate inverse_root(Estimate x) {
  const double inverse = 1 / std::sqrt(x.value);
  return {inverse, inverse * (x.error / x.value / 2 + 4 * fp32_unit)};
}
/// `function` is a CK_FUNCTION choice.
Estimate activate(int64_t function, Estimate input);
Estimate slope(int64_t function, double x);

struct Rotation {
  Estimate cos;
  Estimate sin;
};
/// Angle i of the `count` that RoPE has at a position. `divisors` may be empty.
Rotation rotation_of(double position, double theta, Row divisors, int64_t i, int64_t count, double magnitude);

/// A sum that a kernel may take in any order, with its start as one of the terms.
class Sum {
 public:
  explicit Sum(double start = 0) : value_(start), size_(std::abs(start)) {}

  void add(Estimate a, double factor = 1) {
    value_ += a.value * factor;
    size_ += std::abs(a.value * factor);
    error_ += a.error * std::abs(factor);
    ++terms_;
  }
  /// For what the terms' own errors leave out.
  void allow(double error) { error_ += error; }
  Estimate total() const { return {value_, error_ + size_ * sum_error(terms_)}; }

 private:
  double value_;
  double size_;
  double error_ = 0;
  int64_t terms_ = 0;
};

using Sums = std::vector<Sum>;

/// One for each element of `arg`. They start from its values, if it is an input or state.
Sums sums_from(const Problem& in, int arg, size_t count);
/// Adds weight * row to the run of sums that starts at `first`.
void add_row(Sum& first, Estimate weight, Row row);
/// Does nothing for an absent argument.
void finish(const Sums& sums, std::vector<Estimate>& out);

struct Distribution {
  std::vector<Estimate> probabilities;
  Estimate log_total;
};

/// The query's products with `keys`, a run of rows.
std::vector<Estimate> scores_of(Row query, Row keys, double scale);
/// The softmax. Its errors are complete: a gradient has no mean in which a common factor would cancel.
Distribution distribution_of(std::vector<Estimate> scores);

/// The factor of dropout, for the bits that are drawn from the key with each count in turn.
double kept(double rate, double key, std::initializer_list<int64_t> counts);

}  // namespace ck::conformance::references
