#include <algorithm>
#include <cstring>

#include "simd/experts/method.hpp"
#include "simd/products/microkernel.hpp"

namespace ck::simd {
namespace {

constexpr int64_t float_run_bytes = stored_run * sizeof(float);

constinit const ck_layout float_stack_layout = StackOf<panel_layout>::layout("stacked panels");

void store_floats(const float* values, int64_t count, std::byte* to) {
  std::memcpy(to, values, count * sizeof *values);
}

void gather_floats(const std::byte* stored, const Strip& strip, int64_t index) {
  std::memcpy(strip.data + index * strip.runs * float_run_bytes, stored, strip.runs * float_run_bytes);
}

// A few panels stay in cache while the tiles of rows pass over them. The tiles are as even as can be, and
// the lowest goes first, as only a tile that is not full fetches its weights ahead.
void multiply_floats(const ExpertProduct& product) {
  const auto [data, rows, runs] = product.strip;
  const int64_t depth = columns(product.stack);
  const int64_t panel_bytes = panel_width * depth * element_bytes(product.stack->dtype);
  const int64_t panels = ceil_div(product.wanted.count, panel_width);
  const int64_t tiles = ceil_div(rows, tile_rows);
  const int64_t at_once = tiles == 1 ? panels : panels_at_once(rows / tiles);
  for (int64_t panel = 0; panel < panels; panel += at_once) {
    for (int64_t tile = 0; tile < tiles; ++tile) {
      const int64_t first = rows * tile / tiles;
      multiply({.rows = rows * (tile + 1) / tiles - first,
                .panels = std::min(at_once, panels - panel),
                .depth = depth,
                .a = reinterpret_cast<const float*>(data) + first * runs * stored_run,
                .a_stride = runs * stored_run,
                .b_dtype = product.stack->dtype,
                .b = product.matrix + (product.wanted.first / panel_width + panel) * panel_bytes,
                .b_stride = panel_bytes,
                .c = product.c + first * product.c_stride + panel * panel_width,
                .c_stride = product.c_stride});
    }
  }
}

}  // namespace

constinit const ExpertMethod float_expert_method{.layout = &float_stack_layout,
                                                 .height = 4 * int64_t{tile_rows},
                                                 .row_multiple = 1,
                                                 .stored_run_bytes = float_run_bytes,
                                                 .strip_run_bytes = float_run_bytes,
                                                 .store = store_floats,
                                                 .gather = gather_floats,
                                                 .multiply = multiply_floats};

}  // namespace ck::simd
