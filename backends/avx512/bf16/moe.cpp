// "moe" on bf16 stacks. An expert's strip is as high as it has rows, and is cut into register tiles.
#include "simd/experts/moe.hpp"

#include "bf16/kernels.hpp"
#include "bf16/product.hpp"
#include "bf16/weights.hpp"

namespace ck::avx512 {
namespace {

static_assert(simd::stored_run == step_depth);

void gather_steps(const std::byte* stored, const simd::Strip& strip, int64_t index) {
  Strips(strip.rows).place_row(stored, strip.runs, strip.data, index);
}

// A few panels stay in cache while the tiles of rows pass over them. The tiles are as even as can be, and
// the lowest goes first, as only a tile that is not full fetches its weights ahead.
void multiply_expert(const simd::ExpertProduct& product) {
  const int64_t rows = product.strip.rows;
  const int64_t depth = padded_depth(product.stack);
  const int64_t panels = ceil_div(product.wanted.count, panel_width);
  const int64_t tiles = ceil_div(rows, pair_tile_rows);
  const int64_t at_once = tiles == 1 ? panels : pair_tile_panels;
  for (int64_t panel = 0; panel < panels; panel += at_once) {
    const int64_t column = panel * panel_width;
    for (int64_t tile = 0; tile < tiles; ++tile) {
      const int64_t first = rows * tile / tiles;
      multiply_pairs({.rows = rows * (tile + 1) / tiles - first,
                      .panels = std::min(at_once, panels - panel),
                      .depth = depth,
                      .a = reinterpret_cast<const uint16_t*>(product.strip.data) + first * step_depth,
                      .a_step = Strips(rows).step_size(),
                      .b = reinterpret_cast<const uint16_t*>(product.matrix) +
                           place_in_panels(product.wanted.first + column, 0, depth),
                      .b_stride = panel_width * depth,
                      .c = product.c + first * product.c_stride + column,
                      .c_stride = product.c_stride});
    }
  }
}

const simd::ExpertMethod& pair_expert_method(ck_dtype /*dtype*/) {
  static constexpr simd::ExpertMethod method{.layout = &pair_stack_layout,
                                             .height = 8 * int64_t{pair_tile_rows},
                                             .row_multiple = 1,
                                             .stored_run_bytes = step_depth * bf16_bytes,
                                             .strip_run_bytes = step_depth * bf16_bytes,
                                             .store = store_steps,
                                             .gather = gather_steps,
                                             .multiply = multiply_expert};
  static_assert(method.height <= simd::most_strip_rows);
  return method;
}

}  // namespace

constinit const ck_kernel bf16_moe =
    simd::moe_kernel<pair_expert_method, bf16>(on_pairs({.name = "bf16_moe"}));

}  // namespace ck::avx512
