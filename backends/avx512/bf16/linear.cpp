// The linear ops on bf16 weights, as out = input * weights'.
//
//   shared      `stage` rounds the input to bf16 once, as strips of 6 rows: [strip][depth / 32][row][32]
//   weights     panels of 32 outputs, [panel][depth / 2][output][2]
//   workspace   fp32 sums
//
//   a call takes as many columns as keep a block of weights in half of L2
//     for each block of depth, for each strip of rows: sums += strip * panels
//       after the last block of depth: bias, activation and residual
#include "bf16/kernels.hpp"
#include "bf16/product.hpp"
#include "bf16/weights.hpp"
#include "simd/products/linear_ops.hpp"

namespace ck::avx512 {
namespace {

using simd::input_arg;

enum Param { depth_block_param, sums_stride_param };

/// Whole strips, and enough for a prompt's chunk of 512.
constexpr int64_t max_block_rows = 86 * int64_t{pair_tile_rows};
/// With fewer columns, a strip would not repay its way from L3.
constexpr int64_t least_block_columns = 2 * panel_width * pair_tile_panels;
constexpr int64_t max_streamed_columns = 2048;

Strips strips_of(const ck_node* node) { return Strips(std::min<int64_t>(node->loops[0], pair_tile_rows)); }

struct PairMethod {
  static constexpr ck_dtype_set inputs = fp32 | bf16;
  static constexpr ck_dtype_set weights = bf16;
  static constexpr int64_t panel_columns = panel_width;

  static const char* plan(const ck_host* host, const ck_node* node, ck_kernel_plan* plan,
                          simd::WeightArgs matrices) {
    for (int arg = matrices.first; arg < matrices.end; ++arg) {
      if (const char* refusal = request_layout(node, plan, arg, pair_layout)) return refusal;
    }
    const int64_t rows = node->loops[0];
    const int64_t height = strips_of(node).height();
    const int64_t depth = padded_depth(node->args[input_arg]);
    const int64_t budget = host->l2_bytes / 2 / (bf16_bytes * matrices.together);
    // With a single strip each weight is used once, and there is nothing to keep in cache.
    const bool reuses = rows > height;
    const auto [depth_block, block_columns] =
        reuses ? simd::fit_block(budget, depth, step_depth, least_block_columns)
               : simd::WeightBlock{depth, max_streamed_columns};
    // One vector more, or the rows of sums would all fall into the same sets of the cache.
    const int64_t sums_stride = matrices.together * block_columns + simd::lanes;
    const int64_t rows_of_sums = depth_block < depth ? std::min(rows, max_block_rows) : height;

    plan->tiles[0] = height;
    plan->tiles[1] = reuses ? least_block_columns : pair_tile_panels * panel_width;
    plan->max_blocks[0] = max_block_rows;
    plan->max_blocks[1] = block_columns;
    plan->params[depth_block_param] = depth_block;
    plan->params[sums_stride_param] = sums_stride;
    plan->workspace_bytes = rows_of_sums * sums_stride * sizeof(float);
    plan->shared_bytes = round_up(rows, height) * depth * bf16_bytes;
    plan->stage_items = rows;
    return nullptr;
  }

  template <size_t Count>
  static void for_each_row_of_sums(const ck_call* call, const simd::Weights<Count>& matrices,
                                   simd::Columns wanted, const auto& finish) {
    const Strips strips = strips_of(call->node);
    const int64_t depth = padded_depth(matrices[0]);
    const simd::Blocking blocking{.tile_height = strips.height(),
                                  .depth = depth,
                                  .depth_block = call->params[depth_block_param],
                                  .width = round_up(wanted.count, panel_width),
                                  .stride = call->params[sums_stride_param]};
    const auto multiply_tile = [&](size_t matrix, const simd::Tile& tile) {
      multiply_pairs(
          {.rows = tile.rows,
           .panels = blocking.width / panel_width,
           .depth = tile.depth,
           .a = static_cast<const uint16_t*>(call->shared) + strips.row_start(tile.row, depth) +
                tile.k * strips.height(),
           .a_step = strips.step_size(),
           .b = row<const uint16_t>(matrices[matrix]) + place_in_panels(wanted.first, tile.k, depth),
           .b_stride = panel_width * depth,
           .c = tile.c,
           .c_stride = tile.c_stride,
           .accumulate = tile.accumulate});
    };
    simd::sum_rows<Count>(call, blocking, wanted, multiply_tile, finish);
  }
};

void stage_input(const ck_call* call) { strips_of(call->node).stage(call, call->node->args[input_arg]); }

}  // namespace

constinit const simd::LinearKernels bf16_products = simd::LinearOps<PairMethod>::kernels(
    {"bf16_linear", "bf16_gated_linear", "bf16_qkv_linear"}, on_pairs({.stage = stage_input}));

constinit const ck_kernel bf16_embedding = pair_embedding(on_pairs({.name = "bf16_embedding"}));

}  // namespace ck::avx512
