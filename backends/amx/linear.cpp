// The linear ops on bf16 and quantised weights, as out = input * weights' on tiles.
//
//   shared     `stage` rounds the input to bf16 once, as strips of 32 rows: [strip][depth / 32][row][32]
//   weights    bf16 panels of 32 outputs, [panel][depth / 2][output][2], or avx512's quantised ones
//   workspace  fp32 sums; then, for quantised weights, one block of them as bf16 panels
//
//   a call takes up to 512 rows, and as many columns as keep a block of weights in half of L2
//     for each block of depth, of which a strip fits in L1
//       for each strip of rows
//         the first strip dequantises the block, if need be
//         for each panel: sums += strip * panel, while the next strip and the next block are fetched
//         after the last block of depth: bias, activation and residual
#include "bf16/weights.hpp"
#include "dequantize.hpp"
#include "product.hpp"
#include "simd/products/linear_ops.hpp"
#include "simd/products/quantized/format.hpp"

namespace ck::amx {
namespace {

using simd::Columns;
using simd::input_arg;
using simd::WeightArgs;
using simd::Weights;

enum Param { depth_block_param, sums_stride_param, copies_offset_param };

constexpr int64_t max_block_rows = 16 * strip_rows;
constexpr int64_t max_block_columns = 512;
constexpr int64_t max_streamed_columns = 2048;
/// With fewer rows, the integer kernels are done before the weights could be dequantised.
constexpr int64_t rows_for_dequantizing = 48;

constexpr int64_t sum_bytes = sizeof(float);

/// What a call works on at one time.
struct Blocks {
  int64_t depth;
  int64_t columns;
  /// The rows whose sums stay in the workspace from one block of depth to the next.
  int64_t rows_of_sums;
};

// A block of a strip takes up to three quarters of L1. The blocks are as even as whole steps allow.
int64_t depth_block_for(const ck_host* host, int64_t depth) {
  constexpr int64_t step_bytes = strip_rows * tile_row_bytes;
  const int64_t steps = depth / step_depth;
  const int64_t blocks = ceil_div(steps, std::max<int64_t>(1, host->l1_bytes * 3 / 4 / step_bytes));
  return ceil_div(steps, blocks) * step_depth;
}

// A call keeps a block of weights and the unfinished sums in half of L2, and passes every strip over them.
Blocks blocks_for(const ck_host* host, Unit unit, int64_t rows, int64_t depth, int64_t matrices) {
  // With a single strip each weight is used once, and there is nothing to keep in cache.
  if (rows <= unit.height()) {
    return {.depth = depth,
            .columns = unit.uses_tiles() ? max_block_columns : max_streamed_columns,
            .rows_of_sums = unit.height()};
  }
  const int64_t depth_block = depth_block_for(host, depth);
  const int64_t rows_of_sums = depth_block < depth ? std::min(rows, max_block_rows) : unit.height();
  const int64_t column_bytes = matrices * (depth_block * bf16_bytes + rows_of_sums * sum_bytes);
  const int64_t panels = host->l2_bytes / 2 / (column_bytes * panel_width);
  return {.depth = depth_block,
          .columns = std::clamp(panels * panel_width, panel_width, max_block_columns),
          .rows_of_sums = rows_of_sums};
}

template <bool Quantized>
const char* plan_product(const ck_host* host, const ck_node* node, ck_kernel_plan* plan, WeightArgs weights) {
  if (Quantized && node->loops[0] < rows_for_dequantizing) return "too few rows to repay dequantising";
  const ck_layout& layout = Quantized ? simd::quantized_layout : avx512::pair_layout;
  for (int arg = weights.first; arg < weights.end; ++arg) {
    if (const char* refusal = request_layout(node, plan, arg, layout)) return refusal;
  }
  const Unit unit(node->loops[0]);
  const int64_t rows = round_up(node->loops[0], unit.height());
  const int64_t depth = padded_depth(node->args[input_arg]);
  const Blocks block = blocks_for(host, unit, rows, depth, weights.together);
  // One vector more, or the rows of a tile of sums would all fall into the same sets of the cache.
  const int64_t sums_stride = weights.together * block.columns + simd::lanes;
  const int64_t sums_bytes = block.rows_of_sums * sums_stride * sum_bytes;
  const int64_t dequantized_bytes =
      Quantized ? weights.together * block.columns * block.depth * bf16_bytes : 0;

  plan->tiles[0] = unit.height();
  plan->tiles[1] = panel_width;
  plan->max_blocks[0] = max_block_rows;
  plan->max_blocks[1] = block.columns;
  plan->params[depth_block_param] = block.depth;
  plan->params[sums_stride_param] = sums_stride;
  plan->params[copies_offset_param] = sums_bytes / bf16_bytes;
  plan->workspace_bytes = sums_bytes + dequantized_bytes;
  plan->shared_bytes = rows * depth * bf16_bytes;
  plan->stage_items = node->loops[0];
  return nullptr;
}

void stage_input(const ck_call* call) { Unit(call->node->loops[0]).stage(call, call->node->args[input_arg]); }

const std::byte* bytes_of(const uint16_t* elements) { return reinterpret_cast<const std::byte*>(elements); }

/// The strip after this product's.
Upcoming next_strip(const Product& product, int64_t depth) {
  const int64_t share = ceil_div(product.depth, product.panels) * tile_row_bytes;
  return {.first = bytes_of(product.a + strip_rows * depth), .bytes = share, .stride = share};
}

/// This strip's share of the next block of weights: further on in depth, or else in the columns that the
/// thread is likely to get next. A lone strip's block is too large for that, and is fetched just in time.
Upcoming next_weights(const Product& product, const simd::Tile& tile, const ck_call* call, int64_t depth) {
  const int64_t panel_bytes = depth * tile_row_bytes;
  if (call->node->loops[0] <= strip_rows) {
    const uint16_t* const two_steps_on = product.b + 2 * step_depth * panel_width;
    return {.first = bytes_of(two_steps_on), .bytes = panel_bytes, .stride = panel_bytes};
  }
  const bool goes_deeper = tile.k + tile.depth < depth;
  const int64_t lines_to_block = goes_deeper ? tile.depth : product.panels * depth - tile.k;
  const int64_t strips = ceil_div(call->end[0] - call->begin[0], strip_rows);
  const int64_t strip = (tile.row - call->begin[0]) / strip_rows;
  const int64_t share = ceil_div(tile.depth, strips) * tile_row_bytes;
  return {.first = bytes_of(product.b + lines_to_block * panel_width) + strip * share,
          .bytes = share,
          .stride = panel_bytes};
}

template <bool Quantized>
struct TileMethod {
  static constexpr ck_dtype_set inputs = Quantized ? fp32 : fp32 | bf16;
  static constexpr ck_dtype_set weights = Quantized ? quantized : bf16;
  static constexpr int64_t panel_columns = panel_width;
  static constexpr auto plan = plan_product<Quantized>;

  template <size_t Count>
  static void for_each_row_of_sums(const ck_call* call, const Weights<Count>& matrices, Columns wanted,
                                   const auto& finish) {
    const Unit unit(call->node->loops[0]);
    const int64_t depth = padded_depth(matrices[0]);
    const simd::Blocking blocking{.tile_height = unit.height(),
                                  .depth = depth,
                                  .depth_block = call->params[depth_block_param],
                                  .width = round_up(wanted.count, panel_width),
                                  .stride = call->params[sums_stride_param]};
    const auto multiply_tile = [&](size_t matrix, const simd::Tile& tile) {
      Product product{.unit = unit,
                      .rows = tile.rows,
                      .panels = blocking.width / panel_width,
                      .depth = tile.depth,
                      .a = static_cast<const uint16_t*>(call->shared) + unit.row_start(tile.row, depth) +
                           tile.k * unit.height(),
                      .c = tile.c,
                      .c_stride = tile.c_stride,
                      .accumulate = tile.accumulate};
      if constexpr (Quantized) {
        uint16_t* const copy = static_cast<uint16_t*>(call->workspace) + call->params[copies_offset_param] +
                               matrix * blocking.width * blocking.depth_block;
        if (tile.row == call->begin[0]) dequantize(matrices[matrix], wanted, tile, copy);
        product.b = copy;
        product.b_stride = panel_width * tile.depth;
      } else {
        product.b = row<const uint16_t>(matrices[matrix]) + place_in_panels(wanted.first, tile.k, depth);
        product.b_stride = panel_width * depth;
        product.next_b = next_weights(product, tile, call, depth);
      }
      if (matrix + 1 == Count && tile.row + tile.rows < call->end[0])
        product.next_a = next_strip(product, depth);
      multiply(product);
    };
    simd::sum_rows<Count>(call, blocking, wanted, multiply_tile, finish);
  }
};

}  // namespace

constinit const simd::LinearKernels bf16_products = simd::LinearOps<TileMethod<false>>::kernels(
    {"tile_linear", "tile_gated_linear", "tile_qkv_linear"}, on_tiles({.stage = stage_input}));
constinit const simd::LinearKernels quantized_products = simd::LinearOps<TileMethod<true>>::kernels(
    {"dequantizing_linear", "dequantizing_gated_linear", "dequantizing_qkv_linear"},
    on_tiles({.stage = stage_input}));

// It does not declare batch invariance, which the tile products lack: a plan that is held to that then keeps
// a tied table once, in the layout of the vector kernels.
constinit const ck_kernel embedding =
    avx512::pair_embedding({.name = "tile_embedding", .priority = priority});

}  // namespace ck::amx
