// "moe" over any methods of multiplying.
#pragma once

#include "sdk/experts.hpp"
#include "simd/experts/method.hpp"

namespace ck::simd {

using MethodChoice = const ExpertMethod& (*)(ck_dtype dtype);

const char* plan_moe(const ck_host* host, const ck_node* node, ck_kernel_plan* plan, MethodChoice method_for);
void stage_moe(const ck_call* call, MethodChoice method_for);
void run_moe(const ck_call* call);

/// `kernel` has its name, priority and the like.
template <MethodChoice MethodFor, ck_dtype_set Stacks>
constexpr ck_kernel moe_kernel(ck_kernel kernel) {
  kernel.attr_count = expert_attr_count;
  kernel.plan = [](const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
    return plan_moe(host, node, plan, MethodFor);
  };
  kernel.stage = [](const ck_call* call) { stage_moe(call, MethodFor); };
  kernel.run = run_moe;
  kernel.flags = CK_KERNEL_BATCH_INVARIANT;
  return describe("moe", takes_experts<Stacks>, kernel);
}

}  // namespace ck::simd
