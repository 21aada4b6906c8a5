#include "simd/products/quantized/opposed.hpp"
#include "simd/products/quantized/product.hpp"
#include "simd/products/quantized/short_sums.hpp"

namespace ck::simd {

void multiply_quantized(const QuantizedProduct& product) {
  const int64_t whole = reads_wide_runs(product.b_dtype) ? product.rows / strip_rows * strip_rows : 0;
  if (whole == 0) return multiply_on_vectors<ShortSums>(product);
  QuantizedProduct part = product;
  part.rows = whole;
  with_dtype<wide_dtypes>(product.b_dtype, [&]<ck_dtype Dtype>() { OpposedStrips<Dtype>::multiply(part); });
  part.rows = product.rows - whole;
  part.a += whole * product.runs;
  part.wide_a += whole * product.runs;
  part.c += whole * product.c_stride;
  if (part.rows > 0) multiply_quantized(part);
}

const char* plan_quantized(const ck_node* node, ck_kernel_plan* plan, WeightArgs weights, bool widens) {
  for (int arg = weights.first; arg < weights.end; ++arg) {
    if (const char* refusal = request_layout(node, plan, arg, quantized_layout)) return refusal;
    if (widens && reads_wide_runs(node->args[arg]->dtype)) plan->params[widens_param] = 1;
  }
  const int64_t rows = node->loops[0];
  // Long streams for a few rows; for many, a block of weights that stays in L2 from strip to strip.
  const int64_t block_columns = rows == 1 ? 4096 : rows <= integer_tile_rows ? 1024 : 256;
  // One vector more, or the rows of sums would all fall into the same sets of the cache.
  const int64_t sums_stride = weights.together * block_columns + lanes;
  plan->tiles[0] = strip_rows;
  plan->tiles[1] = least_streams * lanes;
  plan->max_blocks[1] = block_columns;
  // Tasks are then cut by rows too, and write longer stretches of each.
  plan->max_blocks[0] = 4 * strip_rows;
  plan->params[integer_stride_param] = sums_stride;
  plan->workspace_bytes = std::min(rows, opposed_rows) * sums_stride * sizeof(float);
  plan->shared_bytes =
      StagedInput::count(node) * (sizeof(InputRun) + plan->params[widens_param] * sizeof(WideRun));
  plan->stage_items = rows;
  return nullptr;
}

constinit const LinearKernels quantized_products = quantized_kernels<multiply_quantized, true>(
    {"quantized_linear", "quantized_gated_linear", "quantized_qkv_linear"}, {.priority = backend_priority});

}  // namespace ck::simd
