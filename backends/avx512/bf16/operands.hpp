// The layouts of a product of bf16 matrices, on vectors and on amx's tiles alike. Both operands pad the
// depth with zeros to whole steps, so the product has no tails.
#pragma once

#include <algorithm>
#include <cstring>

#include "bf16_isa.hpp"
#include "simd/kernels.hpp"
#include "simd/sweep.hpp"

namespace ck::avx512 {

using namespace sdk;

/// A cache line, and the depth that one tile instruction covers.
inline constexpr int64_t step_depth = 32;
inline constexpr int64_t bf16_bytes = sizeof(uint16_t);

/// The tensor's last axis, in whole steps.
inline int64_t padded_depth(const ck_tensor* tensor) { return round_up(columns(tensor), step_depth); }

/// The left operand is in strips of rows, each [depth / step_depth, rows, step_depth].
class Strips {
 public:
  explicit Strips(int64_t height) : height_(height) {}

  /// The rows that a strip has room for.
  int64_t height() const { return height_; }
  /// The elements from one step of a strip to the next.
  int64_t step_size() const { return height_ * step_depth; }
  /// Where row `r` begins among strips of this depth, which is in whole steps.
  int64_t row_start(int64_t r, int64_t depth) const {
    return r / height_ * height_ * depth + r % height_ * step_depth;
  }

  /// Rounds `size` values into a row of a strip. `value_at` takes a position as the body of a sweep does.
  void store_row(uint16_t* to, int64_t size, const auto& value_at) const {
    using simd::lanes;
    int64_t k = 0;
    for (; k + step_depth <= size; k += step_depth, to += step_size()) {
      simd::store_narrowed(to, value_at(simd::WholeVector{k}), value_at(simd::WholeVector{k + lanes}));
    }
    if (k == size) return;
    const auto rest = static_cast<int>(size - k);
    simd::store_narrowed(to, value_at(simd::PartVector{k, std::min(rest, lanes)}),
                         rest > lanes ? value_at(simd::PartVector{k + lanes, rest - lanes}) : simd::splat(0));
  }

  /// Rounds the call's rows of a matrix into its shared scratch.
  void stage(const ck_call* call, const ck_tensor* matrix) const;
  /// Copies a row of `steps` steps that lie side by side to row `r` of a strip.
  void place_row(const std::byte* from, int64_t steps, std::byte* strip, int64_t r) const;

 private:
  int64_t height_;
};

/// Rounds values into steps that lie side by side.
void store_steps(const float* values, int64_t count, std::byte* to);

/// The right operand is in panels of two vectors' columns, each [depth / 2, panel_width, 2].
inline constexpr int64_t panel_width = 2 * simd::lanes;
/// The elements of a panel for one pair of depths.
inline constexpr int64_t line_size = 2 * panel_width;

/// Where an element lies among panels of this depth.
constexpr int64_t place_in_panels(int64_t column, int64_t k, int64_t depth) {
  return column / panel_width * panel_width * depth + k / 2 * line_size + column % panel_width * 2 + k % 2;
}

/// Copies `size` values to a column of a panel, from depth 0 on.
inline void store_column(uint16_t* to, const uint16_t* from, int64_t size) {
  int64_t k = 0;
  for (; k + 2 <= size; k += 2) std::memcpy(to + k * panel_width, from + k, 2 * sizeof *from);
  if (k < size) to[k * panel_width] = from[k];
}

}  // namespace ck::avx512
