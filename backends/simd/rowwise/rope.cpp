#include "sdk/rope.hpp"

#include <algorithm>

#include "simd/kernels.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {
namespace {

void rotate_head(const float* x, const float* cos, const float* sin, float* out, int64_t half, float sense) {
  sweep(half, [&](auto at) {
    const Vec first = at.load(x);
    const Vec second = at.load(x + half);
    const Vec sine = at.load(sin) * splat(sense);
    at.store(out, first * at.load(cos) - second * sine);
    at.store(out + half, second * at.load(cos) + first * sine);
  });
}

void run_rope(const ck_call* call) {
  const auto* args = call->node->args;
  const int64_t half = columns(args[CK_ROPE_COS]);
  const int64_t head_dim = rope_head_dim(call->node);
  const float sense = call->node->attrs[CK_ROPE_INVERSE]->integer == 0 ? 1 : -1;
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    for (int64_t head = 0; head < columns(args[CK_ROPE_INPUT]); head += head_dim) {
      const float* x = row(args[CK_ROPE_INPUT], t) + head;
      float* out = row(args[CK_ROPE_OUT], t) + head;
      rotate_head(x, row(args[CK_ROPE_COS], t), row(args[CK_ROPE_SIN], t), out, half, sense);
      std::copy(x + 2 * half, x + head_dim, out + 2 * half);
    }
  }
}

}  // namespace

constinit const ck_kernel rope_table =
    vector_kernel("rope_table", takes<int32, fp32, fp32, int32>,
                  {.attr_count = 5, .run = run_rope_table, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel rope =
    vector_kernel("rope", takes<fp32, fp32, fp32, fp32>,
                  {.attr_count = 2, .run = run_rope, .flags = CK_KERNEL_BATCH_INVARIANT});

}  // namespace ck::simd
