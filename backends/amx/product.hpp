// The product of bf16 matrices, and the layouts of its two operands. Both pad the depth with zeros
// to whole steps, so the product has no tails.
#pragma once

#include "kernels.hpp"
#include "simd/sweep.hpp"

namespace ck::amx {

/// The depth that one tile instruction covers.
inline constexpr int64_t step_depth = tile_row_bytes / sizeof(uint16_t);

/// The left operand is in strips of two tiles' rows, each [depth / step_depth, rows, step_depth].
inline constexpr int64_t strip_rows = 2 * tile_rows;

/// The right operand is in panels of two tiles' columns, each [depth / 2, panel_width, 2].
inline constexpr int64_t panel_width = 2 * simd::lanes;

/// Up to this many rows run on vectors. Memory bounds such a product, and tiles would be mostly padding.
inline constexpr int64_t max_vector_rows = 4;

/// The unit that does all of a node's products. Each sums in its own order, so the node's shape must
/// choose it, and never a call's.
class Unit {
 public:
  explicit Unit(int64_t node_rows) : height_(node_rows <= max_vector_rows ? node_rows : strip_rows) {}

  bool uses_tiles() const { return height_ == strip_rows; }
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
      store_narrowed(to, value_at(simd::WholeVector{k}), value_at(simd::WholeVector{k + lanes}));
    }
    if (k == size) return;
    const auto rest = static_cast<int>(size - k);
    store_narrowed(to, value_at(simd::PartVector{k, std::min(rest, lanes)}),
                   rest > lanes ? value_at(simd::PartVector{k + lanes, rest - lanes}) : simd::splat(0));
  }

 private:
  int64_t height_;
};

/// Where an element lies among panels of this depth.
constexpr int64_t place_in_panels(int64_t column, int64_t k, int64_t depth) {
  return column / panel_width * panel_width * depth + k / 2 * 2 * panel_width + column % panel_width * 2 +
         k % 2;
}

/// Copies `size` values to a column of a panel, from depth 0 on.
inline void store_column(uint16_t* to, const uint16_t* from, int64_t size) {
  int64_t k = 0;
  for (; k + 2 <= size; k += 2) std::memcpy(to + k * panel_width, from + k, 2 * sizeof *from);
  if (k < size) to[k * panel_width] = from[k];
}

/// Memory that a product fetches into L2 as it goes, for a later one: `bytes` during each panel.
struct Upcoming {
  const std::byte* first;
  int64_t bytes;
  /// From one panel's bytes to the next one's.
  int64_t stride;
};

/// c[rows, panels * panel_width] (+)= a[rows, depth] * b. Strides are in elements.
struct Product {
  Unit unit;
  /// At most a strip. Tiles go on to a multiple of tile_rows, where `a` may hold anything and `c` gets
  /// rubbish.
  int64_t rows;
  int64_t panels;
  /// In whole steps.
  int64_t depth;
  const uint16_t* a;
  const uint16_t* b;
  /// From one panel to the next.
  int64_t b_stride;
  float* c;
  int64_t c_stride;
  bool accumulate;
  /// Only tiles heed these.
  Upcoming next_a;
  Upcoming next_b;
};

/// Each element is summed in the order of depth, whatever the shape of the product.
void multiply(const Product& product);

}  // namespace ck::amx
