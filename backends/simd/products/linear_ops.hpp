// The three linear ops, over any method of multiplying. A method has:
//   inputs, weights        the dtypes that it takes
//   plan                   as a kernel's, given which arguments are weights
//   panel_columns          what the first of the columns that it is asked for must be a multiple of
//   for_each_row_of_sums   multiplies the call's rows of the input by some columns of each weight,
//                          and hands each row of sums to `finish`
#pragma once

#include "simd/products/row_sums.hpp"

namespace ck::simd {

inline constexpr int input_arg = 0;
static_assert(CK_LINEAR_INPUT == input_arg && CK_GATED_INPUT == input_arg && CK_QKV_INPUT == input_arg);

struct WeightArgs {
  int first;
  int end;
  /// How many of them are in use at one time.
  int64_t together;
};

template <size_t Count>
using Weights = std::array<const ck_tensor*, Count>;

template <class Method>
class LinearOps {
 public:
  /// `common` has what the three kernels share, such as their priority.
  static constexpr LinearKernels kernels(const std::array<const char*, 3>& names, ck_kernel common) {
    constexpr ck_dtype_set in = Method::inputs;
    constexpr ck_dtype_set w = Method::weights;
    const auto with = [&common](const char* name, uint32_t attr_count, auto plan, auto run) {
      common.name = name;
      common.attr_count = attr_count;
      common.plan = plan;
      common.run = run;
      return common;
    };
    return {
        describe("linear", takes<in, w, fp32, fp32, fp32>, with(names[0], 1, plan_linear, run_linear)),
        describe("gated_linear", takes<in, w, w, fp32, fp32, fp32>, with(names[1], 1, plan_gated, run_gated)),
        describe("qkv_linear", takes<in, w, w, w, fp32, fp32, fp32, fp32, fp32, fp32>,
                 with(names[2], 0, plan_qkv, run_qkv))};
  }

 private:
  static const char* plan_linear(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
    if (const char* refusal = check_function(host, node, plan)) return refusal;
    return Method::plan(host, node, plan, {CK_LINEAR_WEIGHT, CK_LINEAR_WEIGHT + 1, 1});
  }

  static const char* plan_gated(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
    if (const char* refusal = check_function(host, node, plan)) return refusal;
    return Method::plan(host, node, plan, {CK_GATED_GATE_WEIGHT, CK_GATED_UP_WEIGHT + 1, 2});
  }

  static const char* plan_qkv(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
    return Method::plan(host, node, plan, {CK_QKV_WQ, CK_QKV_WV + 1, 1});
  }

  static Columns columns_of(const ck_call* call) { return {call->begin[1], call->end[1] - call->begin[1]}; }

  static void run_linear(const ck_call* call) {
    Method::for_each_row_of_sums(call, Weights<1>{call->node->args[CK_LINEAR_WEIGHT]}, columns_of(call),
                                 [&](const Sums<1>& sums) { finish_linear(call->node, sums); });
  }

  static void run_gated(const ck_call* call) {
    const auto* args = call->node->args;
    Method::for_each_row_of_sums(call, Weights<2>{args[CK_GATED_GATE_WEIGHT], args[CK_GATED_UP_WEIGHT]},
                                 columns_of(call),
                                 [&](const Sums<2>& sums) { finish_gated_linear(call->node, sums); });
  }

  static void run_qkv(const ck_call* call) {
    int64_t start = 0;
    for (int part = 0; part < 3; start += columns(call->node->args[CK_QKV_Q + part++])) {
      const int64_t end = std::min(call->end[1] - start, columns(call->node->args[CK_QKV_Q + part]));
      const int64_t first = std::max<int64_t>(call->begin[1] - start, 0);
      // With odd widths a call begins within a panel. That panel goes on its own, and is cut to size.
      const int64_t next_panel = std::min(round_up(first, Method::panel_columns), end);
      run_qkv_part(call, part, first, next_panel);
      run_qkv_part(call, part, next_panel, end);
    }
  }

  static void run_qkv_part(const ck_call* call, int part, int64_t first, int64_t end) {
    if (first >= end) return;
    const int64_t skipped = first % Method::panel_columns;
    const auto finish = [&](const Sums<1>& sums) {
      finish_qkv_linear(call->node, part, {sums.row, first, end - first, {sums.of[0] + skipped}});
    };
    Method::for_each_row_of_sums(call, Weights<1>{call->node->args[CK_QKV_WQ + part]},
                                 Columns{first - skipped, end - first + skipped}, finish);
  }
};

}  // namespace ck::simd
