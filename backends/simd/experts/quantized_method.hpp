#pragma once

#include "simd/experts/moe.hpp"
#include "simd/products/quantized/linear.hpp"

namespace ck::simd {

inline constexpr ck_layout quantized_stack_layout =
    StackOf<quantized_layout>::layout("stacked quantised panels");

/// Floating-point stacks as usual, and quantised ones through `Multiply`.
template <QuantizedMultiply Multiply, const InputForms& Forms = first_form_only>
class QuantizedExperts {
 public:
  static constexpr ck_dtype_set weights = QuantizedMethod<Multiply>::weights;

  static const ExpertMethod& method_for(ck_dtype dtype) {
    if ((CK_DTYPE_BIT(dtype) & floats) != 0) return float_expert_method;
    return Forms.serves(dtype) ? method<true> : method<false>;
  }

 private:
  static InputRun* runs_of(const Strip& strip) { return reinterpret_cast<InputRun*>(strip.data); }
  static std::byte* second_of(const Strip& strip) {
    return reinterpret_cast<std::byte*>(runs_of(strip) + strip.rows * strip.runs);
  }

  static void store_runs(const float* values, int64_t count, std::byte* to) {
    round_input(values, {reinterpret_cast<InputRun*>(to), static_cast<size_t>(count / run_length)},
                Forms.starts);
  }

  template <bool Second>
  static void gather_runs(const std::byte* stored, const Strip& strip, int64_t index) {
    const auto* const from = reinterpret_cast<const InputRun*>(stored);
    for (int64_t i = 0; i < strip.runs; ++i) {
      runs_of(strip)[i * strip.rows + index] = from[i];
      if constexpr (Second && Forms.dtypes != 0)
        Forms.fill(from[i], index, strip.rows, second_of(strip) + i * strip.rows * Forms.run_bytes);
    }
  }

  static void multiply_runs(const ExpertProduct& product) {
    const int64_t panel_bytes = quantized_panel_bytes(product.stack);
    Multiply({.rows = product.strip.rows,
              .panels = ceil_div(product.wanted.count, lanes),
              .runs = product.strip.runs,
              .a = runs_of(product.strip),
              .second_a = second_of(product.strip),
              .b_dtype = product.stack->dtype,
              .b = product.matrix + product.wanted.first / lanes * panel_bytes,
              .b_stride = panel_bytes,
              .c = product.c,
              .c_stride = product.c_stride});
  }

  template <bool Second>
  static constexpr ExpertMethod method{.layout = &quantized_stack_layout,
                                       .height = strip_rows,
                                       .row_multiple = 1,
                                       .stored_run_bytes = sizeof(InputRun),
                                       .strip_run_bytes = sizeof(InputRun) + (Second ? Forms.run_bytes : 0),
                                       .store = store_runs,
                                       .gather = gather_runs<Second>,
                                       .multiply = multiply_runs};
};

/// "moe" for all stacks. `kernel` has its name, priority and the like.
template <QuantizedMultiply Multiply, const InputForms& Forms = first_form_only>
constexpr ck_kernel quantized_moe_kernel(ck_kernel kernel) {
  using Experts = QuantizedExperts<Multiply, Forms>;
  constexpr ck_dtype_set stacks = floats | Experts::weights;
  return moe_kernel<Experts::method_for, stacks>(kernel);
}

}  // namespace ck::simd
