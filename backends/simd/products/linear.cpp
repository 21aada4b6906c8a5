// The linear ops: cache blocking around the microkernel.
#include <algorithm>

#include "simd/products/linear_ops.hpp"
#include "simd/products/microkernel.hpp"

namespace ck::simd {
namespace {

enum Param { depth_block_param, sums_stride_param, widened_offset_param };

constexpr int64_t least_streamed_columns = 32;
static_assert(least_streamed_columns % panel_width == 0);
constexpr int64_t max_streamed_columns = 2048;
/// From this many rows on, widening a block of 16-bit weights beforehand repays itself.
constexpr int64_t rows_for_widening = 22 * tile_rows;
/// Whole tiles of either kind, and enough for a prompt's chunk of 512.
constexpr int64_t max_block_rows = 4 * rows_for_widening;

// A call keeps a block of weights in half of L2 and passes every tile of rows over it.
const char* plan_product(const ck_host* host, const ck_node* node, ck_kernel_plan* plan, WeightArgs weights) {
  int64_t weight_bytes = 0;
  for (int arg = weights.first; arg < weights.end; ++arg) {
    if (const char* refusal = request_layout(node, plan, arg, panel_layout)) return refusal;
    weight_bytes = std::max(weight_bytes, element_bytes(node->args[arg]->dtype));
  }
  const int64_t rows = std::min(node->loops[0], max_block_rows);
  const int64_t depth = columns(node->args[input_arg]);
  const bool widens = widening_costs_fma && weight_bytes == 2 && rows >= rows_for_widening;
  const int64_t budget = host->l2_bytes / 2 / ((widens ? 4 : weight_bytes) * weights.together);

  // With a single tile of rows each weight is used once, and there is nothing to keep in cache.
  const bool reuses = rows > tile_rows;
  // With fewer columns, a tile of rows would not repay its way from L3.
  const int64_t least_columns = reuses ? (widens ? 2 : 4) * panel_width : least_streamed_columns;
  const auto [depth_block, block_columns] =
      reuses ? fit_block(budget, depth, 1, least_columns) : WeightBlock{depth, max_streamed_columns};

  plan->tiles[0] = widens ? rows_for_widening : tile_rows;
  plan->tiles[1] = least_columns;
  plan->max_blocks[0] = max_block_rows;
  plan->max_blocks[1] = block_columns;
  plan->params[depth_block_param] = depth_block;
  plan->params[sums_stride_param] = block_columns;
  const int64_t rows_of_sums = depth_block == depth ? tile_rows : rows;
  const int64_t line = weights.together * block_columns;
  plan->params[widened_offset_param] = widens ? rows_of_sums * line : 0;
  plan->workspace_bytes = (rows_of_sums + (widens ? depth_block : 0)) * line * sizeof(float);
  return nullptr;
}

template <ck_dtype Dtype>
void widen_panels(const Product product, float* to) {
  constexpr int64_t line_bytes = panel_width * element_bytes(Dtype);
  for (int64_t k = 0; k < product.depth; ++k) {
    for (int64_t panel = 0; panel < product.panels; ++panel) {
      Vec low;
      Vec high;
      load_line<Dtype>(product.b + panel * product.b_stride + k * line_bytes, low, high);
      float* const line = to + (panel * product.depth + k) * panel_width;
      store(line, low);
      store(line + lanes, high);
    }
  }
}

/// Points a product at an fp32 copy of its 16-bit weights, which the call's first tile of rows makes.
void use_widened(Product& product, float* copy, bool first_tile) {
  if (first_tile) (product.b_dtype == CK_BF16 ? widen_panels<CK_BF16> : widen_panels<CK_FP16>)(product, copy);
  product.b_dtype = CK_FP32;
  product.b = reinterpret_cast<const std::byte*>(copy);
  product.b_stride = panel_width * product.depth * element_bytes(CK_FP32);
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
    const Blocking blocking{.tile_height = tile_rows,
                            .depth = depth,
                            .depth_block = call->params[depth_block_param],
                            .width = width,
                            .stride = width * int64_t{Count}};
    const auto multiply_tile = [&](size_t w, const Tile& tile) {
      const int64_t size = element_bytes(matrices[w]->dtype);
      Product product{.rows = tile.rows,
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
                      .accumulate = tile.accumulate};
      if (const int64_t offset = call->params[widened_offset_param]; offset != 0) {
        float* const copies = static_cast<float*>(call->workspace) + offset;
        use_widened(product, copies + w * width * blocking.depth_block, tile.row == call->begin[0]);
      }
      multiply(product);
    };
    sum_rows<Count>(call, blocking, wanted, multiply_tile, finish);
  }
};

}  // namespace

constinit const LinearKernels float_products =
    LinearOps<FloatMethod>::kernels({"linear", "gated_linear", "qkv_linear"},
                                    {.priority = backend_priority, .flags = CK_KERNEL_BATCH_INVARIANT});

}  // namespace ck::simd
