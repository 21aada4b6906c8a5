// "moe" on bf16 stacks. Tiles take any number of rows, so that a row's bits do not depend on how many others
// have chosen its expert. Quantised stacks stay with VNNI, as few experts get the rows to repay dequantising.
#include "simd/experts/moe.hpp"

#include "bf16/weights.hpp"
#include "product.hpp"

namespace ck::amx {
namespace {

static_assert(simd::stored_run == step_depth);

void gather_steps(const std::byte* stored, const simd::Strip& strip, int64_t index) {
  Unit(strip_rows).place_row(stored, strip.runs, strip.data, index);
}

// The panels lie end to end, so the weights are fetched as one stream.
void multiply_expert(const simd::ExpertProduct& product) {
  constexpr int64_t fetch_ahead = 4 * step_depth * tile_row_bytes;
  const int64_t depth = padded_depth(product.stack);
  const int64_t panel_bytes = depth * tile_row_bytes;
  const std::byte* const panels = product.matrix + product.wanted.first / panel_width * panel_bytes;
  multiply({.unit = Unit(strip_rows),
            .rows = product.strip.rows,
            .panels = ceil_div(product.wanted.count, panel_width),
            .depth = depth,
            .a = reinterpret_cast<const uint16_t*>(product.strip.data),
            .b = reinterpret_cast<const uint16_t*>(panels),
            .b_stride = panel_width * depth,
            .c = product.c,
            .c_stride = product.c_stride,
            .next_b = {.first = panels + fetch_ahead, .bytes = panel_bytes, .stride = panel_bytes}});
}

const simd::ExpertMethod& tile_expert_method(ck_dtype /*dtype*/) {
  static constexpr simd::ExpertMethod method{.layout = &avx512::pair_stack_layout,
                                             .height = strip_rows,
                                             .row_multiple = strip_rows,
                                             .stored_run_bytes = tile_row_bytes,
                                             .strip_run_bytes = tile_row_bytes,
                                             .store = avx512::store_steps,
                                             .gather = gather_steps,
                                             .multiply = multiply_expert};
  return method;
}

}  // namespace

constinit const ck_kernel moe = simd::moe_kernel<tile_expert_method, bf16>(on_tiles({.name = "tile_moe"}));

}  // namespace ck::amx
