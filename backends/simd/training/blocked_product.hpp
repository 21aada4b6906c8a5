// A large product whose right factor stays as it is stored. For each block of the depth, a block of the right
// factor is widened into panels in L2, and every tile of the left factor passes over it from L1.
//
// The left factor is packed in the order of use, [depth block][tile][depth / lanes][tile_rows][lanes], so it
// is one stream. An element is the sum of its blocks in order, and each of those is one chain of FMAs.
#pragma once

#include "simd/training/matrix_product.hpp"

namespace ck::simd {

/// Where sums go. There is room for whole panels.
struct Destination {
  float* c;
  int64_t stride;
  bool accumulate = false;
};

/// A method like VectorProduct, whose panels it shares. It writes no row beyond those asked for.
struct BlockedProduct : VectorProduct {
  static constexpr int64_t block_depth = 256;
  static constexpr int64_t block_columns = 256;

  static int64_t left_bytes(const Factor& left);
  static void pack_left(const Packed& left, int64_t band);
  /// The tile starts at a block of the depth.
  static void multiply(const Packed& left, const Packed& right, Columns wanted, const Tile& tile);

  /// The scratch memory that the next two need.
  static int64_t matrix_bytes(const Factor& right);
  /// The whole product.
  static void multiply_matrix(const Packed& left, const Factor& right, std::byte* scratch,
                              const Destination& to);

  /// Rows `first` to `end` of the product with at most block_columns. `first` starts a tile, and is row 0 of
  /// `to`. `finished(row, rows)` is called as soon as a tile has its sums.
  static void multiply_rows(const Packed& left, int64_t first, int64_t end, const Factor& right,
                            std::byte* scratch, const Destination& to, const auto& finished) {
    const int64_t tiles = ceil_div(end - first, tile_rows);
    for (int64_t k = 0; k < right.depth; k += block_depth) {
      const Packed panels = simd::pack_right<VectorProduct>(block_at(right, k), scratch);
      const bool is_last = k + block_depth >= right.depth;
      const Factor next = block_at(right, is_last ? k : k + block_depth);
      const int64_t fetched = is_last ? 0 : ceil_div(next.stored_rows(), tiles);
      for (int64_t tile = 0; tile < tiles; ++tile) {
        const int64_t top = first + tile * tile_rows;
        const int64_t rows = std::min<int64_t>(tile_rows, end - top);
        prefetch_rows(next, tile * fetched, fetched);
        multiply_block(left, panels.data, panel_bytes(panels.factor), right.size,
                       {top, rows, k, panels.factor.depth, to.c + (top - first) * to.stride, to.stride,
                        to.accumulate || k > 0});
        if (is_last) finished(top, rows);
      }
    }
  }

 private:
  static Factor block_at(const Factor& right, int64_t k) {
    return right.part(0, right.size, k, std::min(block_depth, right.depth - k));
  }
  /// The tile is one block deep, and `panels` start at that block.
  static void multiply_block(const Packed& left, const std::byte* panels, int64_t panel_stride, int64_t width,
                             const Tile& tile);
};

}  // namespace ck::simd
