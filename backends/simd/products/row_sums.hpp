// The loops around a product's register tiles, which every method of multiplying shares.
#pragma once

#include <algorithm>

#include "simd/products/epilogue.hpp"

namespace ck::simd {

struct Columns {
  int64_t first;
  int64_t count;
};

/// Some rows of a product, over a part of its depth.
struct Tile {
  int64_t row;
  int64_t rows;
  int64_t k;
  int64_t depth;
  float* c;
  int64_t c_stride;
  bool accumulate;
};

/// The part of the weights that a call keeps in cache.
struct WeightBlock {
  int64_t depth;
  int64_t columns;
};

/// The deepest block of about `most_weights`, in whole steps and at least `least_columns` wide.
constexpr WeightBlock fit_block(int64_t most_weights, int64_t depth, int64_t step, int64_t least_columns) {
  constexpr int64_t most_columns = 512;
  const int64_t part = round_up(ceil_div(depth, ceil_div(depth * least_columns, most_weights)), step);
  return {part, std::clamp(most_weights / part / least_columns * least_columns, least_columns, most_columns)};
}

struct Blocking {
  int64_t tile_height;
  int64_t depth;
  int64_t depth_block;
  /// The columns of sums that one matrix takes, and those from one row to the next.
  int64_t width;
  int64_t stride;
};

/// Calls `multiply(matrix, tile)` over the call's rows, and hands each finished row to `finish`. The
/// workspace holds the sums of one tile, or those of all the rows if the depth is in several blocks.
template <size_t Count>
void sum_rows(const ck_call* call, const Blocking& blocking, Columns wanted, const auto& multiply,
              const auto& finish) {
  const auto [height, depth, depth_block, width, stride] = blocking;
  for (int64_t k = 0; k < depth; k += depth_block) {
    for (int64_t t = call->begin[0]; t < call->end[0]; t += height) {
      const int64_t rows = std::min(height, call->end[0] - t);
      float* sums =
          static_cast<float*>(call->workspace) + (depth_block < depth ? t - call->begin[0] : 0) * stride;
      for (size_t w = 0; w < Count; ++w)
        multiply(w, Tile{t, rows, k, std::min(depth_block, depth - k), sums + w * width, stride, k > 0});
      for (int64_t r = 0; r < rows && k + depth_block >= depth; ++r) {
        Sums<Count> finished{t + r, wanted.first, wanted.count};
        for (size_t w = 0; w < Count; ++w) finished.of[w] = sums + r * stride + w * width;
        finish(finished);
      }
    }
  }
}

}  // namespace ck::simd
