#include "sdk/encoders.hpp"

#include <cmath>

#include "kernels.hpp"
#include "sums.hpp"

namespace ck::scalar {
namespace {

const char* plan_attention(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  plan->workspace_bytes = Heads(node).head_dim * sizeof(double);
  return nullptr;
}

void attend(const ck_call* call, const EncoderAttention& op, int64_t t, int64_t head, Slots seen) {
  const auto at = [&](int arg, int64_t r, int64_t h) {
    return row(call->node->args[arg], r) + h * op.head_dim;
  };
  const auto score = [&](int64_t s) {
    return op.scale *
           dot_of(at(CK_ATTENTION_Q, t, head), at(CK_ATTENTION_K, s, head / op.group), op.head_dim);
  };
  const double log_total = log_sum_exp(seen.first, seen.end, score);
  const RowSum out(call->workspace, op.head_dim);
  for (int64_t s = seen.first; s < seen.end; ++s)
    out.add(std::exp(score(s) - log_total), at(CK_ATTENTION_V, s, head / op.group));
  out.store(at(CK_ATTENTION_OUT, t, head));
}

void run_attention(const ck_call* call) {
  const EncoderAttention op(call->node);
  Slots text{};
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    if (t >= text.end) text = op.text_of(t);
    for (int64_t head = call->begin[1]; head < call->end[1]; ++head)
      attend(call, op, t, head, op.seen_by(t, text));
  }
}

}  // namespace

constinit const ck_kernel encoder_attention = describe(
    "encoder_attention", takes_encoder_attention,
    {.attr_count = 4, .plan = plan_attention, .run = run_attention, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel pool = describe("pool", takes_pool, pool_kernel);

}  // namespace ck::scalar
