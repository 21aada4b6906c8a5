// The linear ops: cache blocking around the microkernel.
#include <algorithm>

#include "simd/linear_ops.hpp"
#include "simd/microkernel.hpp"

namespace ck::simd {
namespace {

enum Param { depth_block_param, sums_stride_param };

constexpr int64_t max_block_rows = 86 * tile_rows;
constexpr int64_t max_block_columns = 512;
constexpr int64_t max_streamed_columns = 2048;

// A call keeps a block of weights in half of L2 and passes every tile of rows over it.
const char* plan_product(const ck_host* host, const ck_node* node, ck_kernel_plan* plan, WeightArgs weights) {
  int64_t weight_bytes = 0;
  for (int arg = weights.first; arg < weights.end; ++arg) {
    if (const char* refusal = request_layout(node, plan, arg, panel_layout)) return refusal;
    weight_bytes = std::max(weight_bytes, element_bytes(node->args[arg]->dtype));
  }
  const int64_t rows = std::min(node->loops[0], max_block_rows);
  const int64_t depth = columns(node->args[input_arg]);
  const int64_t budget = host->l2_bytes / 2 / (weight_bytes * weights.together);

  // With a single tile of rows each weight is used once, and there is nothing to keep in cache.
  const bool reuses = rows > tile_rows;
  // With fewer columns, a tile of rows would not repay its way from L3.
  const int64_t least_columns = reuses ? 4 * panel_width : 2 * panel_width;
  const int64_t depth_blocks = reuses ? ceil_div(depth * least_columns, budget) : 1;
  const int64_t depth_block = ceil_div(depth, depth_blocks);
  const int64_t block_columns = reuses ? std::clamp(budget / depth_block / least_columns * least_columns,
                                                    least_columns, max_block_columns)
                                       : max_streamed_columns;

  plan->tiles[0] = tile_rows;
  plan->tiles[1] = least_columns;
  plan->max_blocks[0] = max_block_rows;
  plan->max_blocks[1] = block_columns;
  plan->params[depth_block_param] = depth_block;
  plan->params[sums_stride_param] = block_columns;
  plan->workspace_bytes =
      (depth_blocks == 1 ? tile_rows : rows) * weights.together * block_columns * sizeof(float);
  return nullptr;
}

struct FloatMethod {
  static constexpr ck_dtype_set inputs = fp32;
  static constexpr ck_dtype_set weights = floats;
  static constexpr int64_t panel_columns = panel_width;
  static constexpr auto plan = plan_product;

  template <size_t Count>
  static void for_each_row_of_sums(const ck_call* call, const Weights<Count>& matrices, Columns wanted,
                                   const auto& finish) {
    const ck_tensor* input = call->node->args[input_arg];
    const int64_t depth = columns(input);
    const int64_t width = call->params[sums_stride_param];
    const Blocking blocking{tile_rows, depth, call->params[depth_block_param], width, width * int64_t{Count}};
    const auto multiply_tile = [&](size_t w, const Tile& tile) {
      const int64_t size = element_bytes(matrices[w]->dtype);
      multiply({.rows = tile.rows,
                .panels = ceil_div(wanted.count, panel_width),
                .depth = tile.depth,
                .a = row(input, tile.row) + tile.k,
                .a_stride = depth,
                .b_dtype = matrices[w]->dtype,
                .b = static_cast<const std::byte*>(matrices[w]->data) +
                     (wanted.first * depth + tile.k * panel_width) * size,
                .b_stride = panel_width * depth * size,
                .c = tile.c,
                .c_stride = tile.c_stride,
                .accumulate = tile.accumulate});
    };
    sum_rows<Count>(call, blocking, wanted, multiply_tile, finish);
  }
};

}  // namespace

constinit const LinearKernels float_products =
    LinearOps<FloatMethod>::kernels({"linear", "gated_linear", "qkv_linear"}, {.priority = backend_priority});

}  // namespace ck::simd
