#pragma once

#include "simd/experts/moe.hpp"
#include "simd/products/quantized/linear.hpp"

namespace ck::simd {

inline constexpr ck_layout quantized_stack_layout =
    StackOf<quantized_layout>::layout("stacked quantised panels");

/// Floating-point stacks as usual, and quantised ones through `Multiply`. It may read wide runs if `Widens`.
template <void (*Multiply)(const QuantizedProduct&), bool Widens>
class QuantizedExperts {
 public:
  static constexpr ck_dtype_set weights = QuantizedMethod<Multiply>::weights;

  static const ExpertMethod& method_for(ck_dtype dtype) {
    if ((CK_DTYPE_BIT(dtype) & floats) != 0) return float_expert_method;
    return Widens && reads_wide_runs(dtype) ? method<true> : method<false>;
  }

 private:
  static InputRun* runs_of(const Strip& strip) { return reinterpret_cast<InputRun*>(strip.data); }
  static WideRun* wide_runs_of(const Strip& strip) {
    return reinterpret_cast<WideRun*>(runs_of(strip) + strip.rows * strip.runs);
  }

  static void store_runs(const float* values, int64_t count, std::byte* to) {
    round_input(values, {reinterpret_cast<InputRun*>(to), static_cast<size_t>(count / run_length)});
  }

  template <bool Wide>
  static void gather_runs(const std::byte* stored, const Strip& strip, int64_t index) {
    const auto* const from = reinterpret_cast<const InputRun*>(stored);
    for (int64_t i = 0; i < strip.runs; ++i) {
      runs_of(strip)[i * strip.rows + index] = from[i];
      if (Wide) widen(from[i], strip.rows, wide_runs_of(strip)[i * strip.rows + index]);
    }
  }

  static void multiply_runs(const ExpertProduct& product) {
    const int64_t panel_bytes = quantized_panel_bytes(product.stack);
    Multiply({.rows = product.strip.rows,
              .panels = ceil_div(product.wanted.count, lanes),
              .runs = product.strip.runs,
              .a = runs_of(product.strip),
              .wide_a = wide_runs_of(product.strip),
              .b_dtype = product.stack->dtype,
              .b = product.matrix + product.wanted.first / lanes * panel_bytes,
              .b_stride = panel_bytes,
              .c = product.c,
              .c_stride = product.c_stride});
  }

  template <bool Wide>
  static constexpr ExpertMethod method{.layout = &quantized_stack_layout,
                                       .height = strip_rows,
                                       .row_multiple = 1,
                                       .stored_run_bytes = sizeof(InputRun),
                                       .strip_run_bytes = sizeof(InputRun) + (Wide ? sizeof(WideRun) : 0),
                                       .store = store_runs,
                                       .gather = gather_runs<Wide>,
                                       .multiply = multiply_runs};
};

}  // namespace ck::simd
