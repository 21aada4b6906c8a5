// The linear ops: cache blocking around the microkernel.
#include <algorithm>

#include "simd/epilogue.hpp"
#include "simd/microkernel.hpp"

namespace ck::simd {
namespace {

enum Param { depth_block_param, sums_stride_param };

constexpr int64_t max_block_rows = 86 * tile_rows;
constexpr int64_t max_block_columns = 512;

// A call keeps a block of weights in half of L2 and passes every tile of rows over it.
// `together` is how many of the `count` weights, from `first_weight` on, are in use at one time.
const char* plan_product(const ck_host* host, const ck_node* node, ck_kernel_plan* plan, int first_weight,
                         int count, int64_t together) {
  int64_t weight_bytes = 0;
  for (int arg = first_weight; arg < first_weight + count; ++arg) {
    if (const char* refusal = request_panels(node, plan, arg)) return refusal;
    weight_bytes = std::max(weight_bytes, element_bytes(node->args[arg]->dtype));
  }
  const int64_t rows = std::min(node->loops[0], max_block_rows);
  const int64_t depth = columns(node->args[first_weight]);
  const int64_t tile_columns = panels_at_once(std::min<int64_t>(rows, tile_rows)) * panel_width;
  const int64_t budget = host->l2_bytes / 2 / (weight_bytes * together);

  // With a single tile of rows each weight is used once, and there is nothing to keep in cache.
  const bool reuses = rows > tile_rows;
  const int64_t depth_blocks = reuses ? ceil_div(depth * 2 * tile_columns, budget) : 1;
  const int64_t depth_block = ceil_div(depth, depth_blocks);
  const int64_t block_columns =
      reuses ? std::clamp(budget / depth_block / tile_columns * tile_columns, tile_columns, max_block_columns)
             : max_block_columns;

  plan->tiles[0] = tile_rows;
  plan->tiles[1] = tile_columns;
  plan->max_blocks[0] = max_block_rows;
  plan->max_blocks[1] = block_columns;
  plan->params[depth_block_param] = depth_block;
  plan->params[sums_stride_param] = block_columns;
  plan->workspace_bytes = (depth_blocks == 1 ? tile_rows : rows) * together * block_columns * sizeof(float);
  return nullptr;
}

/// Multiplies the call's rows of `input` by its columns of each weight, and hands each row to `finish`.
template <size_t Weights>
void for_each_row_of_sums(const ck_call* call, const ck_tensor* input,
                          const std::array<const ck_tensor*, Weights>& weights, const auto& finish) {
  const int64_t first = call->begin[1];
  const int64_t count = std::min(call->end[1], weights[0]->shape[0]) - first;
  if (count <= 0) return;
  const int64_t depth = columns(input);
  const int64_t depth_block = call->params[depth_block_param];
  const int64_t stride = call->params[sums_stride_param];
  const int64_t row_stride = stride * static_cast<int64_t>(Weights);

  for (int64_t k = 0; k < depth; k += depth_block) {
    for (int64_t t = call->begin[0]; t < call->end[0]; t += tile_rows) {
      const int64_t rows = std::min<int64_t>(tile_rows, call->end[0] - t);
      float* sums =
          static_cast<float*>(call->workspace) + (depth_block < depth ? t - call->begin[0] : 0) * row_stride;
      for (size_t w = 0; w < Weights; ++w) {
        const int64_t size = element_bytes(weights[w]->dtype);
        multiply(
            {.rows = rows,
             .panels = ceil_div(count, panel_width),
             .depth = std::min(depth_block, depth - k),
             .a = row(input, t) + k,
             .a_stride = depth,
             .b_dtype = weights[w]->dtype,
             .b = static_cast<const std::byte*>(weights[w]->data) + (first * depth + k * panel_width) * size,
             .b_stride = panel_width * depth * size,
             .c = sums + w * stride,
             .c_stride = row_stride,
             .accumulate = k > 0});
      }
      for (int64_t r = 0; r < rows && k + depth_block >= depth; ++r) {
        Sums<Weights> finished{t + r, first, count};
        for (size_t w = 0; w < Weights; ++w) finished.of[w] = sums + r * row_stride + w * stride;
        finish(finished);
      }
    }
  }
}

const char* plan_linear(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
  if (const char* refusal = check_function(host, node, plan)) return refusal;
  return plan_product(host, node, plan, CK_LINEAR_WEIGHT, 1, 1);
}

void run_linear(const ck_call* call) {
  const auto* args = call->node->args;
  for_each_row_of_sums<1>(call, args[CK_LINEAR_INPUT], {args[CK_LINEAR_WEIGHT]},
                          [&](const Sums<1>& sums) { finish_linear(call->node, sums); });
}

const char* plan_qkv_linear(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
  return plan_product(host, node, plan, CK_QKV_WQ, 3, 1);
}

void run_qkv_linear(const ck_call* call) {
  const auto* args = call->node->args;
  for (int i = 0; i < 3; ++i) {
    for_each_row_of_sums<1>(call, args[CK_QKV_INPUT], {args[CK_QKV_WQ + i]},
                            [&](const Sums<1>& sums) { finish_qkv_linear(call->node, i, sums); });
  }
}

const char* plan_gated_linear(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
  if (const char* refusal = check_function(host, node, plan)) return refusal;
  return plan_product(host, node, plan, CK_GATED_GATE_WEIGHT, 2, 2);
}

void run_gated_linear(const ck_call* call) {
  const auto* args = call->node->args;
  const std::array weights{args[CK_GATED_GATE_WEIGHT], args[CK_GATED_UP_WEIGHT]};
  for_each_row_of_sums(call, args[CK_GATED_INPUT], weights,
                       [&](const Sums<2>& sums) { finish_gated_linear(call->node, sums); });
}

}  // namespace

constinit const ck_kernel linear = vector_kernel("linear", takes<fp32, floats, fp32, fp32, fp32>,
                                                 {.attr_count = 1, .plan = plan_linear, .run = run_linear});
constinit const ck_kernel gated_linear =
    vector_kernel("gated_linear", takes<fp32, floats, floats, fp32, fp32, fp32>,
                  {.attr_count = 1, .plan = plan_gated_linear, .run = run_gated_linear});
constinit const ck_kernel qkv_linear =
    vector_kernel("qkv_linear", takes<fp32, floats, floats, floats, fp32, fp32, fp32, fp32, fp32, fp32>,
                  {.plan = plan_qkv_linear, .run = run_qkv_linear});

}  // namespace ck::simd
