// The linear ops on quantised weights. `stage` rounds the input to int8 once, for all calls. The dot
// product of a run is then exact in integers, and only the sum over the runs is in floating point.
#pragma once

#include <algorithm>
#include <bit>
#include <span>

#include "simd/products/linear_ops.hpp"
#include "simd/products/quantized/format.hpp"

namespace ck::simd {

/// A dot product is added to the bits of this float, which so grows by exactly that much. That spares
/// the conversion from integer to float.
inline constexpr float dot_origin = 0x1.8p23F;
inline constexpr auto origin_bits = std::bit_cast<uint32_t>(dot_origin);

/// A run's scale, and what any dtype needs to make up for its zero point or its minimum.
struct RunTerms {
  float scale;
  /// -scale * the sum of the codes.
  float minus_sum;
  /// Where a dot product starts: at the origin, less the weights' zero point times the sum of the codes.
  /// For weights of 4 and 8 bits, and for each half of 6 bits.
  uint32_t start4, start8, start6[2];
  /// Short starts have no origin, and 16 bits each: for the first two codes of all words, and the last two.
  uint32_t short_starts5;
  /// The line has room for only one of these, and `Starts` says which.
  union {
    uint32_t start5;
    uint32_t first_short_starts6;
  };
};

/// 32 inputs in one cache line.
struct alignas(64) InputRun {
  int8_t codes[run_length];
  RunTerms terms;
};
static_assert(sizeof(InputRun) == 64);

/// What dot products with codes of 5 and 6 bits are summed in.
enum class Starts { words, shorts };

/// Rounds values that lie side by side.
void round_input(const float* values, std::span<InputRun> runs, Starts starts);

/// The input is staged in strips of this many rows, each as [runs, rows].
inline constexpr int64_t strip_rows = 32;
/// A product of one row takes this many panels at once, to give memory several streams to fetch.
inline constexpr int streams = vector_registers / 4;
/// A call has a multiple of this many panels, unless it reaches an end of the matrix.
inline constexpr int least_streams = 4;

/// Unless a `Dot` has a shape of its own, several rows go in tiles of this many rows and panels. Loads limit
/// it, and a square needs fewest.
inline constexpr int integer_tile_rows = 4;
inline constexpr int integer_tile_panels = vector_registers / 8;

/// How an instruction set wants the rounded input. The first form is the InputRun. Some weights may read a
/// second, which is staged once, in the same strips.
struct InputForms {
  Starts starts = Starts::words;
  /// The weights whose products read the second form.
  ck_dtype_set dtypes = 0;
  int64_t run_bytes = 0;
  /// How many rows such a product takes at once, in successive strips.
  int64_t product_rows = strip_rows;
  /// Writes the share of one row of a strip of `rows`. `to` has `run_bytes` for this run of each row.
  void (*fill)(const InputRun& run, int64_t row, int64_t rows, std::byte* to) = nullptr;

  constexpr bool serves(ck_dtype dtype) const { return is_in(dtypes, dtype); }
};
inline constexpr InputForms first_form_only;

/// c[rows, panels * lanes] = a * b, for one strip a.
struct QuantizedProduct {
  int64_t rows;
  int64_t panels;
  int64_t runs;
  const InputRun* a;
  const std::byte* second_a;
  ck_dtype b_dtype;
  const std::byte* b;
  /// In bytes, from one panel to the next.
  int64_t b_stride;
  float* c;
  int64_t c_stride;
};

using QuantizedMultiply = void (*)(const QuantizedProduct& product);

void multiply_fp8(const QuantizedProduct& product);

enum QuantizedParam { integer_stride_param, second_bytes_param };

/// Where `stage` puts the input.
struct StagedInput {
  StagedInput(const ck_node* node, void* shared)
      : runs(static_cast<InputRun*>(shared)), second(reinterpret_cast<std::byte*>(runs + count(node))) {}

  static int64_t count(const ck_node* node) {
    return node->loops[0] * (columns(node->args[input_arg]) / run_length);
  }

  InputRun* runs;
  std::byte* second;
};

const char* plan_quantized(const ck_node* node, ck_kernel_plan* plan, WeightArgs weights,
                           const InputForms& forms);
void stage_quantized(const ck_call* call, const InputForms& forms);

/// A method for LinearOps. `multiply` must give a row the same bits in any strip.
template <QuantizedMultiply multiply, const InputForms& Forms = first_form_only>
struct QuantizedMethod {
  static constexpr ck_dtype_set inputs = fp32;
  static constexpr ck_dtype_set weights = quantized;
  static constexpr int64_t panel_columns = lanes;

  static const char* plan(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan,
                          WeightArgs matrices) {
    return plan_quantized(node, plan, matrices, Forms);
  }

  template <size_t Count>
  static void for_each_row_of_sums(const ck_call* call, const Weights<Count>& matrices, Columns wanted,
                                   const auto& finish) {
    const int64_t runs = columns(matrices[0]) / run_length;
    const StagedInput staged(call->node, call->shared);
    const bool all_served =
        std::ranges::all_of(matrices, [](const ck_tensor* w) { return Forms.serves(w->dtype); });
    const Blocking blocking{.tile_height = all_served ? Forms.product_rows : strip_rows,
                            .depth = runs,
                            .depth_block = runs,
                            .width = round_up(wanted.count, lanes),
                            .stride = call->params[integer_stride_param]};
    const auto multiply_tile = [&](size_t w, const Tile& tile) {
      const int64_t panel_bytes = quantized_panel_bytes(matrices[w]);
      multiply({.rows = tile.rows,
                .panels = ceil_div(wanted.count, lanes),
                .runs = runs,
                .a = staged.runs + tile.row * runs,
                .second_a = staged.second + tile.row * runs * call->params[second_bytes_param],
                .b_dtype = matrices[w]->dtype,
                .b = static_cast<const std::byte*>(matrices[w]->data) + wanted.first / lanes * panel_bytes,
                .b_stride = panel_bytes,
                .c = tile.c,
                .c_stride = tile.c_stride});
    };
    sum_rows<Count>(call, blocking, wanted, multiply_tile, finish);
  }
};

template <QuantizedMultiply multiply, const InputForms& Forms = first_form_only>
constexpr LinearKernels quantized_kernels(const std::array<const char*, 3>& names, ck_kernel common) {
  common.stage = [](const ck_call* call) { stage_quantized(call, Forms); };
  common.flags = CK_KERNEL_BATCH_INVARIANT;
  return LinearOps<QuantizedMethod<multiply, Forms>>::kernels(names, common);
}

}  // namespace ck::simd
