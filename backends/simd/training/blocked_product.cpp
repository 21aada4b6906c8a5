#include "simd/training/blocked_product.hpp"

#include <bit>

namespace ck::simd {
namespace {

constexpr int64_t strip_depth = BlockedProduct::block_depth;
constexpr int strip_panels = panels_at_once(tile_rows);

/// The packed left factor. A strip is one tile of its rows, over one block of the depth.
struct Strips {
  explicit Strips(const Packed& left)
      : data(reinterpret_cast<float*>(left.data)),
        rows(round_up(left.factor.padded_size(), tile_rows)),
        depth(left.factor.padded_depth()) {}

  int64_t length_at(int64_t k) const {
    return tile_rows * std::min(strip_depth, depth - k / strip_depth * strip_depth);
  }
  /// Of the vector of row i that starts at k.
  float* place(int64_t i, int64_t k) const {
    return data + k / strip_depth * strip_depth * rows + i / tile_rows * length_at(k) +
           k % strip_depth * tile_rows + i % tile_rows * lanes;
  }

  float* data;
  int64_t rows;
  int64_t depth;
};

// Both factors are padded with zeros to whole vectors of depth. Rows beyond the tile's are computed from
// whatever is there, and dropped.
template <int Panels>
[[gnu::noinline]] void multiply_strip(const float* a, const std::byte* panels, int64_t panel_stride, float* c,
                                      const Tile& tile) {
  constexpr int vectors = 2 * Panels;
  const int64_t c_stride = tile.c_stride;
  Vec sums[tile_rows * vectors];
#pragma GCC unroll 24
  for (int i = 0; i < tile_rows * vectors; ++i) {
    sums[i] = splat(0);
    if (i % vectors * lanes % 16 == 0) __builtin_prefetch(c + i / vectors * c_stride + i % vectors * lanes);
  }
  const float* const end = a + round_up(tile.depth, lanes) * tile_rows;
  for (; a != end; a += tile_rows * lanes, panels += lanes * panel_width * sizeof(float)) {
#pragma GCC unroll 16
    for (int k = 0; k < lanes; ++k) {
      Vec b[vectors];
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v)
        b[v] = load(reinterpret_cast<const float*>(panels + v / 2 * panel_stride) + k * panel_width +
                    v % 2 * lanes);
#pragma GCC unroll 6
      for (int r = 0; r < tile_rows; ++r) {
        const Vec x = splat(a[r * lanes + k]);
        // Unpinned, GCC would move the sums from register to register, and spill some.
#pragma GCC unroll 4
        for (int v = 0; v < vectors; ++v) sums[r * vectors + v] = pinned(fma(x, b[v], sums[r * vectors + v]));
      }
    }
  }
  const int64_t rows = tile.rows;
  const bool accumulate = tile.accumulate;
#pragma GCC unroll 24
  for (int i = 0; i < tile_rows * vectors; ++i) {
    if (i / vectors >= rows) return;
    float* const to = c + i / vectors * c_stride + i % vectors * lanes;
    store(to, accumulate ? load(to) + sums[i] : sums[i]);
  }
}

}  // namespace

int64_t BlockedProduct::left_bytes(const Factor& left) {
  return round_up(left.padded_size(), tile_rows) * left.padded_depth() * packed_element_bytes;
}

void BlockedProduct::pack_left(const Packed& left, int64_t band) {
  const Strips strips(left);
  for_each_square<Along::depth>(left.factor, band, [=](int64_t i, int64_t k, const Square& square) {
    float* to = strips.place(i, k);
    int64_t left_in_tile = tile_rows - i % tile_rows;
    const int64_t to_next_tile = strips.length_at(k) - tile_rows * lanes;
    unrolled<lanes>([&](int r) {
      if (r == left_in_tile) {
        to += to_next_tile;
        left_in_tile += tile_rows;
      }
      store(to + r * lanes, square[r]);
    });
  });
}

void BlockedProduct::multiply_block(const Packed& left, const std::byte* panels, int64_t panel_stride,
                                    int64_t width, const Tile& tile) {
  const Strips strips(left);
  const float* const strip = strips.place(tile.row, tile.k);
  const int64_t length = strips.length_at(tile.k);
  const int64_t count = ceil_div(width, panel_width);
  const int64_t share = ceil_div(length, count);
  for (int64_t panel = 0; panel < count; panel += strip_panels) {
    // The next strip comes in meanwhile.
    prefetch(strip + length + panel * share, strip_panels * share);
    auto kernel = multiply_strip<strip_panels>;
    if (panel + strip_panels > count) kernel = multiply_strip<1>;
    kernel(strip, panels + panel * panel_stride, panel_stride, tile.c + panel * panel_width, tile);
  }
}

void BlockedProduct::multiply(const Packed& left, const Packed& right, Columns wanted, const Tile& tile) {
  const int64_t stride = panel_bytes(right.factor);
  const std::byte* const panels = right.data + wanted.first / panel_width * stride;
  Tile block = tile;
  for (; block.k < tile.k + tile.depth; block.k += block_depth, block.accumulate = true) {
    block.depth = std::min(block_depth, tile.k + tile.depth - block.k);
    multiply_block(left, panels + block.k * panel_width * packed_element_bytes, stride, wanted.count, block);
  }
}

int64_t BlockedProduct::matrix_bytes(const Factor& right) {
  return right_bytes(
      {nullptr, CK_FP32, std::min(block_columns, right.size), std::min(block_depth, right.depth)});
}

void BlockedProduct::multiply_matrix(const Packed& left, const Factor& right, std::byte* scratch,
                                     const Destination& to) {
  for (int64_t first = 0; first < right.size; first += block_columns) {
    const Factor part = right.part(first, std::min(block_columns, right.size - first), 0, right.depth);
    multiply_rows(left, 0, left.factor.size, part, scratch, {to.c + first, to.stride, to.accumulate},
                  [](int64_t /*row*/, int64_t /*rows*/) {});
  }
}

}  // namespace ck::simd
