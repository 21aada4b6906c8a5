// A bf16 weight [n, k] as the right operand of a product: its rows are the columns of the panels.
#pragma once

#include "bf16/operands.hpp"

namespace ck::avx512 {

extern const ck_layout pair_layout, pair_stack_layout;

const char* plan_pair_embedding(const ck_host* host, const ck_node* node, ck_kernel_plan* plan);
void run_pair_embedding(const ck_call* call);

/// "embedding" on a table in that layout, so that a tied head shares its one copy. `kernel` has its name,
/// priority and the like.
constexpr ck_kernel pair_embedding(ck_kernel kernel) {
  kernel.plan = plan_pair_embedding;
  kernel.run = run_pair_embedding;
  kernel.flags |= CK_KERNEL_READS_ROWS;
  return describe("embedding", takes<bf16, int32, fp32>, kernel);
}

}  // namespace ck::avx512
