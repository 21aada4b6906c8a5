#include "sdk/rope.hpp"

#include <algorithm>

#include "kernels.hpp"

namespace ck::scalar {
namespace {

void run_rope(const ck_call* call) {
  const auto* args = call->node->args;
  const int64_t half = columns(args[CK_ROPE_COS]);
  const int64_t head_dim = rope_head_dim(call->node);
  const float sign = call->node->attrs[CK_ROPE_INVERSE]->integer == 0 ? 1 : -1;
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const float* cos = row(args[CK_ROPE_COS], t);
    const float* sin = row(args[CK_ROPE_SIN], t);
    for (int64_t head = 0; head < columns(args[CK_ROPE_INPUT]); head += head_dim) {
      const float* x = row(args[CK_ROPE_INPUT], t) + head;
      float* out = row(args[CK_ROPE_OUT], t) + head;
      for (int64_t i = 0; i < half; ++i) {
        out[i] = x[i] * cos[i] - x[half + i] * sign * sin[i];
        out[half + i] = x[half + i] * cos[i] + x[i] * sign * sin[i];
      }
      std::copy(x + 2 * half, x + head_dim, out + 2 * half);
    }
  }
}

}  // namespace

constinit const ck_kernel rope_table =
    describe("rope_table", takes<int32, fp32, fp32, int32>,
             {.attr_count = 5, .run = run_rope_table, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel rope =
    describe("rope", takes<fp32, fp32, fp32, fp32>,
             {.attr_count = 2, .run = run_rope, .flags = CK_KERNEL_BATCH_INVARIANT});

}  // namespace ck::scalar
