// The product of bf16 matrices, in the layouts of avx512/bf16/operands.hpp.
#pragma once

#include "bf16/operands.hpp"
#include "kernels.hpp"

namespace ck::amx {

using avx512::bf16_bytes;
using avx512::line_size;
using avx512::padded_depth;
using avx512::panel_width;
using avx512::place_in_panels;
using avx512::step_depth;
using avx512::store_column;
static_assert(step_depth * bf16_bytes == tile_row_bytes);

/// A strip has two tiles' rows, as a panel has two tiles' columns.
inline constexpr int64_t strip_rows = 2 * tile_rows;

/// Up to this many rows run on vectors. Memory bounds such a product, and tiles would be mostly padding.
inline constexpr int64_t max_vector_rows = 4;

/// The unit that does all of a node's products, and its strips. Each unit sums in its own order, so the
/// node's shape must choose it, and never a call's.
class Unit : public avx512::Strips {
 public:
  explicit Unit(int64_t node_rows) : Strips(node_rows <= max_vector_rows ? node_rows : strip_rows) {}

  bool uses_tiles() const { return height() == strip_rows; }
};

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
