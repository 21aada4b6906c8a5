#include <limits>

#include "simd/products/quantized/product.hpp"

namespace ck::simd {
namespace {

/// Dot products by way of 16-bit sums, which are widened before they could overflow. Even one pair of
/// 8-bit products can, so those weights are multiplied as 16-bit numbers.
template <int Bits>
struct ShortSums {
  static constexpr bool wide = Bits == 8;
  static constexpr int chain =
      wide ? run_length : std::numeric_limits<int16_t>::max() / (2 * 128 * ((1 << Bits) - 1));

  static Words begin(const auto& dot, Words weights, Words inputs) {
    return wide ? multiply_add(dot(), weights, inputs) : multiply_bytes(weights, inputs);
  }
  static Words multiply_add(Words sum, Words weights, Words inputs) {
    return wide ? sum + multiply_shorts(weights, inputs) : add_shorts(sum, multiply_bytes(weights, inputs));
  }
  static Words end(const auto& dot, Words sum) {
    return wide ? sum : dot() + multiply_shorts(sum, Words{} + 0x00010001U);
  }
};

}  // namespace

void multiply_quantized(const QuantizedProduct& product) { multiply_on_vectors<ShortSums>(product); }

const char* plan_quantized(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan,
                           WeightArgs weights) {
  for (int arg = weights.first; arg < weights.end; ++arg) {
    if (const char* refusal = request_layout(node, plan, arg, quantized_layout)) return refusal;
    if (reads_wide_runs(node->args[arg]->dtype)) plan->params[widens_param] = 1;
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
  plan->workspace_bytes = std::min(rows, strip_rows) * sums_stride * sizeof(float);
  plan->shared_bytes =
      StagedInput::count(node) * (sizeof(InputRun) + plan->params[widens_param] * sizeof(WideRun));
  plan->stage_items = rows;
  return nullptr;
}

constinit const LinearKernels quantized_products = quantized_kernels<multiply_quantized>(
    {"quantized_linear", "quantized_gated_linear", "quantized_qkv_linear"}, {.priority = backend_priority});

}  // namespace ck::simd
