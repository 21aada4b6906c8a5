#include <cmath>
#include <limits>

#include "simd/quantized_product.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {
namespace {

/// Dot products by way of 16-bit sums, which are widened before they could overflow. Even one pair of
/// 8-bit products can, so those weights are multiplied as 16-bit numbers.
template <int Bits>
struct ShortSums {
  static constexpr bool wide = Bits == 8;
  static constexpr int chain =
      wide ? run_length : std::numeric_limits<int16_t>::max() / (2 * 128 * ((1 << Bits) - 1));

  static Words multiply_add(Words sum, Words weights, Words inputs) {
    return wide ? sum + multiply_shorts(weights, inputs) : add_shorts(sum, multiply_bytes(weights, inputs));
  }
  static Words multiply(Words weights, Words inputs) {
    return wide ? multiply_shorts(weights, inputs) : multiply_bytes(weights, inputs);
  }
  static Words total(Words sum) { return wide ? sum : multiply_shorts(sum, Words{} + 0x00010001U); }
};

void widen(const InputRun& run, WideRun& wide) {
  using Pairs [[gnu::vector_size(run_length)]] = int16_t;
  Pairs pairs;
  std::memcpy(&pairs, run.codes, sizeof pairs);
  const Pairs even = pairs << 8 >> 8;
  const Pairs odd = pairs >> 8;
  std::memcpy(wide.codes[0], &even, sizeof even);
  std::memcpy(wide.codes[1], &odd, sizeof odd);
}

constexpr int vectors = run_length / lanes;

[[gnu::flatten]] float scale_of(const float* from) {
  Vec largest = splat(0);
  unrolled<vectors>([&](int v) {
    const Vec x = load(from + v * lanes);
    largest = max(largest, max(x, splat(0) - x));
  });
  return std::max(max_of_lanes(largest) / 127, std::numeric_limits<float>::min());
}

[[gnu::flatten]] void round_run(const float* from, InputRun& run) {
  const float scale = run.scale;
  Vec totals[2] = {splat(0), splat(0)};
  unrolled<vectors>([&](int v) {
    const Vec codes = round(load(from + v * lanes) / splat(scale));
    store_int8(run.codes + v * lanes, codes);
    totals[2 * v / vectors] = totals[2 * v / vectors] + codes;
  });
  const float first = sum_of_lanes(totals[0]);
  const float second = sum_of_lanes(totals[1]);
  if (std::isnan(first + second)) {
    run = {.scale = first + second};
    return;
  }
  const auto sum = static_cast<int32_t>(first + second);
  run.minus_sum = -scale * (first + second);
  run.offset4 = -8 * sum;
  run.offset5 = -16 * sum;
  run.offset8 = -128 * sum;
  run.offset6[0] = -32 * static_cast<int32_t>(first);
  run.offset6[1] = -32 * static_cast<int32_t>(second);
}

}  // namespace

const char* plan_quantized(const ck_host* host, const ck_node* node, ck_kernel_plan* plan,
                           WeightArgs weights) {
  for (int arg = weights.first; arg < weights.end; ++arg) {
    if (const char* refusal = request_layout(node, plan, arg, quantized_layout)) return refusal;
    if (node->args[arg]->dtype == CK_Q8_0) plan->params[widens_param] = 1;
  }
  const int64_t rows = node->loops[0];
  const int64_t block_columns = rows == 1 ? 4096 : 256;
  // One vector more, or the rows of sums would all fall into the same sets of the cache.
  const int64_t sums_stride = weights.together * block_columns + lanes;
  plan->tiles[0] = strip_rows;
  plan->tiles[1] = streams * lanes;
  plan->max_blocks[1] = block_columns;
  // Tasks are then cut by rows too, and write longer stretches of each.
  plan->max_blocks[0] = 4 * strip_rows;
  plan->params[integer_stride_param] = sums_stride;
  constexpr int64_t strip_run_bytes = strip_rows * (sizeof(InputRun) + sizeof(WideRun));
  plan->params[runs_in_cache_param] = ceil_div(host->l1_bytes * 3 / 4, strip_run_bytes);
  plan->workspace_bytes =
      std::min(round_up(rows, integer_tile_rows), strip_rows) * sums_stride * sizeof(float);
  plan->shared_bytes =
      StagedInput::count(node) * (sizeof(InputRun) + plan->params[widens_param] * sizeof(WideRun));
  plan->stage_items = rows;
  return nullptr;
}

void stage_quantized(const ck_call* call) {
  const ck_tensor* input = call->node->args[input_arg];
  const int64_t runs = columns(input) / run_length;
  const StagedInput staged(call->node, call->shared);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const int64_t strip = t / strip_rows * strip_rows;
    const int64_t rows = std::min(strip_rows, input->shape[0] - strip);
    const int64_t first = strip * runs + (t - strip);
    const float* const values = row(input, t);
    // Each step waits for the one before, so a loop of its own lets several runs overlap.
    for (int64_t i = 0; i < runs; ++i)
      staged.runs[first + i * rows].scale = scale_of(values + i * run_length);
    for (int64_t i = 0; i < runs; ++i) round_run(values + i * run_length, staged.runs[first + i * rows]);
    if (call->params[widens_param] == 0) continue;
    for (int64_t i = 0; i < runs; ++i)
      widen(staged.runs[first + i * rows], staged.wide_runs[first + i * rows]);
  }
}

constinit const LinearKernels quantized_products = quantized_kernels<multiply_on_vectors<ShortSums>>(
    {"quantized_linear", "quantized_gated_linear", "quantized_qkv_linear"}, {.priority = backend_priority});

}  // namespace ck::simd
