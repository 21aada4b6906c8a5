// The products of training on tiles, with both factors rounded to bf16 as they are packed.
#include "product.hpp"
#include "simd/training/products.hpp"

namespace ck::amx {
namespace {

using simd::Along;
using simd::Factor;
using simd::lanes;
using simd::Packed;
using simd::Square;

uint16_t* elements_of(const Packed& packed) { return reinterpret_cast<uint16_t*>(packed.data); }

struct TileProduct {
  static constexpr int64_t tile_height = strip_rows;
  static constexpr int64_t tile_width = panel_width;
  static constexpr int64_t packed_element_bytes = sizeof(uint16_t);
  static_assert(simd::band_rows == strip_rows && simd::band_rows == step_depth);

  static int64_t max_depth(const ck_host* host) {
    return std::max(step_depth, host->l1_bytes * 3 / 4 / (strip_rows * packed_element_bytes));
  }

  static int64_t left_bytes(const Factor& left) {
    return left.padded_size() * left.padded_depth() * packed_element_bytes;
  }
  static int64_t right_bytes(const Factor& right) { return left_bytes(right); }

  static void pack_left(const Packed& left, int64_t band) {
    simd::for_each_square<Along::depth>(left.factor, band, [&](int64_t i, int64_t k, const Square& square) {
      uint16_t* const to = elements_of(left) + Unit(strip_rows).row_start(i, left.factor.padded_depth()) +
                           k / step_depth * step_depth * strip_rows + k % step_depth;
      simd::unrolled<lanes>([&](int r) { simd::store_bf16(to + r * step_depth, square[r], lanes); });
    });
  }

  static void pack_right(const Packed& right, int64_t band) {
    simd::for_each_square<Along::size>(right.factor, band, [&](int64_t j, int64_t k, const Square& square) {
      uint16_t* const to = elements_of(right) + place_in_panels(j, k, right.factor.padded_depth());
      simd::unrolled<lanes / 2>([&](int pair) {
        store_pairs(to + 2 * panel_width * pair, square[2 * pair], square[2 * pair + 1]);
      });
    });
  }

  static void multiply(const Packed& left, const Packed& right, simd::Columns wanted,
                       const simd::Tile& tile) {
    const Unit unit(strip_rows);
    const int64_t depth = left.factor.padded_depth();
    amx::multiply({.unit = unit,
                   .rows = tile.rows,
                   .panels = ceil_div(wanted.count, panel_width),
                   .depth = round_up(tile.depth, step_depth),
                   .a = elements_of(left) + unit.row_start(tile.row, depth) + tile.k * strip_rows,
                   .b = elements_of(right) + place_in_panels(wanted.first, tile.k, depth),
                   .b_stride = panel_width * depth,
                   .c = tile.c,
                   .c_stride = tile.c_stride,
                   .accumulate = tile.accumulate});
  }

  static int64_t matrix_bytes(const Factor& right) { return right_bytes(right); }
  static void multiply_matrix(const Packed& left, const Factor& right, std::byte* scratch,
                              const simd::Destination& to) {
    simd::multiply_all<TileProduct>(left, simd::pack_right<TileProduct>(right, scratch), to.c, to.stride,
                                    to.accumulate);
  }
};

template <class Op>
using TileKernel = simd::PackingKernel<TileProduct, Op>;

}  // namespace

constinit const simd::TrainingProducts training_products =
    simd::training_kernels<TileKernel, TileProduct, bf16, bf16>(
        {"tile_packing_linear", "tile_input_backward", "tile_weight_backward", "tile_cross_entropy"},
        on_tiles({}));

}  // namespace ck::amx
