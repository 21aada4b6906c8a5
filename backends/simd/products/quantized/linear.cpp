#include "simd/products/quantized/linear.hpp"

namespace ck::simd {

const char* plan_quantized(const ck_node* node, ck_kernel_plan* plan, WeightArgs weights,
                           const InputForms& forms) {
  for (int arg = weights.first; arg < weights.end; ++arg) {
    if (const char* refusal = request_layout(node, plan, arg, quantized_layout)) return refusal;
    if (forms.serves(node->args[arg]->dtype)) plan->params[second_bytes_param] = forms.run_bytes;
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
  plan->workspace_bytes = std::min(rows, forms.product_rows) * sums_stride * sizeof(float);
  plan->shared_bytes = StagedInput::count(node) * (sizeof(InputRun) + plan->params[second_bytes_param]);
  plan->stage_items = rows;
  return nullptr;
}

}  // namespace ck::simd
