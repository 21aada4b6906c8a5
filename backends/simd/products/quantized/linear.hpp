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
  /// For weights of 4, 5 and 8 bits, and for each half of 6 bits.
  uint32_t start4, start5, start8, start6[2];
  /// For 5 bits, without the origin, in 16 bits each: for the first two codes of all words, and the last two.
  uint32_t short_starts5;
};

/// 32 inputs in one cache line.
struct alignas(64) InputRun {
  int8_t codes[run_length];
  RunTerms terms;
};
static_assert(sizeof(InputRun) == 64);

/// The same run with no pair of codes of one sign: see opposed.hpp.
struct OpposedRun {
  int8_t codes[run_length];
  /// For each word: where the form of the weights that it meets begins, in bytes.
  uint16_t form_offsets[words_per_run];
  uint32_t start;
  float scale;
};
inline constexpr int opposed_panels = 4;
inline constexpr int opposed_form_bytes = opposed_panels * sizeof(Words);

/// The same run for 8-bit weights. It is opposed in a whole strip, and in 16 bits in a shorter one.
union WideRun {
  /// Those at even places come first, and then the odd ones.
  int16_t codes[2][run_length / 2];
  OpposedRun opposed;
};

inline constexpr ck_dtype_set wide_dtypes = set_of<CK_Q8_0, CK_IQ4_NL, CK_IQ4_XS>;
/// Whether a product with such weights may read `wide_a`.
constexpr bool reads_wide_runs(ck_dtype dtype) { return is_in(wide_dtypes, dtype); }

/// Rounds values that lie side by side.
void round_input(const float* values, std::span<InputRun> runs);
/// For a strip of `rows` rows.
void widen(const InputRun& run, int64_t rows, WideRun& wide);

/// The input is staged in strips of this many rows, each as [runs, rows].
inline constexpr int64_t strip_rows = 32;
/// Without VNNI, a product with 8-bit weights takes this many rows at once.
inline constexpr int64_t opposed_rows = 2 * strip_rows;
/// A product of one row takes this many panels at once, to give memory several streams to fetch.
inline constexpr int streams = vector_registers / 4;
/// A call has a multiple of this many panels, unless it reaches an end of the matrix.
inline constexpr int least_streams = 4;

/// A product of several rows goes in tiles of this many rows and panels. Loads limit it, and a square needs
/// fewest.
inline constexpr int integer_tile_rows = 4;
inline constexpr int integer_tile_panels = vector_registers / 8;

/// c[rows, panels * lanes] = a * b, for one strip a.
struct QuantizedProduct {
  int64_t rows;
  int64_t panels;
  int64_t runs;
  const InputRun* a;
  const WideRun* wide_a;
  ck_dtype b_dtype;
  const std::byte* b;
  /// In bytes, from one panel to the next.
  int64_t b_stride;
  float* c;
  int64_t c_stride;
};

/// On any CPU of the backend. With `wide_dtypes` it takes up to opposed_rows rows, in successive strips.
void multiply_quantized(const QuantizedProduct& product);
void multiply_fp8(const QuantizedProduct& product);

enum QuantizedParam { integer_stride_param, widens_param };

/// Where `stage` puts the input.
struct StagedInput {
  StagedInput(const ck_node* node, void* shared)
      : runs(static_cast<InputRun*>(shared)), wide_runs(reinterpret_cast<WideRun*>(runs + count(node))) {}

  static int64_t count(const ck_node* node) {
    return node->loops[0] * (columns(node->args[input_arg]) / run_length);
  }

  InputRun* runs;
  WideRun* wide_runs;
};

const char* plan_quantized(const ck_node* node, ck_kernel_plan* plan, WeightArgs weights, bool widens);
void stage_quantized(const ck_call* call);

/// A method for LinearOps. All `multiply` functions give the same bits. It may read wide runs if `Widens`.
template <void (*multiply)(const QuantizedProduct&), bool Widens = false>
struct QuantizedMethod {
  static constexpr ck_dtype_set inputs = fp32;
  static constexpr ck_dtype_set weights = quantized;
  static constexpr int64_t panel_columns = lanes;

  static const char* plan(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan,
                          WeightArgs matrices) {
    return plan_quantized(node, plan, matrices, Widens);
  }

  template <size_t Count>
  static void for_each_row_of_sums(const ck_call* call, const Weights<Count>& matrices, Columns wanted,
                                   const auto& finish) {
    const int64_t runs = columns(matrices[0]) / run_length;
    const StagedInput staged(call->node, call->shared);
    const bool is_wide = Widens && std::ranges::all_of(matrices, reads_wide_runs, &ck_tensor::dtype);
    const Blocking blocking{.tile_height = is_wide ? opposed_rows : strip_rows,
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
                .wide_a = staged.wide_runs + tile.row * runs,
                .b_dtype = matrices[w]->dtype,
                .b = static_cast<const std::byte*>(matrices[w]->data) + wanted.first / lanes * panel_bytes,
                .b_stride = panel_bytes,
                .c = tile.c,
                .c_stride = tile.c_stride});
    };
    sum_rows<Count>(call, blocking, wanted, multiply_tile, finish);
  }
};

template <void (*multiply)(const QuantizedProduct&), bool Widens = false>
constexpr LinearKernels quantized_kernels(const std::array<const char*, 3>& names, ck_kernel common) {
  common.stage = stage_quantized;
  common.flags = CK_KERNEL_BATCH_INVARIANT;
  return LinearOps<QuantizedMethod<multiply, Widens>>::kernels(names, common);
}

}  // namespace ck::simd
