#include "sdk/attention.hpp"

#include <limits>

#include "kernels.hpp"

namespace ck::scalar {
namespace {

const char* plan_attention(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  const Attention op(node);
  plan->stage_items = op.kv_heads;
  plan->workspace_bytes = op.slots * sizeof(double);
  return nullptr;
}

void fill_caches(const ck_call* call) {
  const auto* args = call->node->args;
  const Attention op(call->node);
  for (int64_t head = call->begin[0]; head < call->end[0]; ++head) {
    for (int64_t t = 0; t < call->node->loops[0]; ++t) {
      const int64_t slot = op.run_of(t, head, op.positions[t]) * op.head_dim;
      for (int64_t d = 0; d < op.head_dim; ++d) {
        set_element(args[CK_ATTENTION_K_CACHE], slot + d,
                    row(args[CK_ATTENTION_K], t)[head * op.head_dim + d]);
        set_element(args[CK_ATTENTION_V_CACHE], slot + d,
                    row(args[CK_ATTENTION_V], t)[head * op.head_dim + d]);
      }
    }
  }
}

void attend(const ck_call* call, const Attention& op, int64_t t, int64_t head) {
  const auto* args = call->node->args;
  const float* query = row(args[CK_ATTENTION_Q], t) + head * op.head_dim;
  const auto cached = [&](int cache, int64_t slot, int64_t d) -> double {
    return element(args[cache], op.run_of(t, head / op.group, slot) * op.head_dim + d);
  };
  auto* weights = static_cast<double*>(call->workspace);
  const int64_t first = op.first_slot(t);
  const int64_t end = op.end_slot(t);

  double highest = -std::numeric_limits<double>::infinity();
  for (int64_t slot = first; slot < end; ++slot) {
    double score = 0;
    for (int64_t d = 0; d < op.head_dim; ++d) score += query[d] * cached(CK_ATTENTION_K_CACHE, slot, d);
    weights[slot] = score * op.scale;
    highest = std::max(highest, weights[slot]);
  }
  double total = 0;
  for (int64_t slot = first; slot < end; ++slot) total += weights[slot] = std::exp(weights[slot] - highest);
  for (int64_t d = 0; d < op.head_dim; ++d) {
    double sum = 0;
    for (int64_t slot = first; slot < end; ++slot)
      sum += weights[slot] * cached(CK_ATTENTION_V_CACHE, slot, d);
    row(args[CK_ATTENTION_OUT], t)[head * op.head_dim + d] = static_cast<float>(sum / total);
  }
}

void run_attention(const ck_call* call) {
  const Attention op(call->node);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    for (int64_t head = call->begin[1]; head < call->end[1]; ++head) attend(call, op, t, head);
  }
}

constexpr ck_dtype_set caches = fp32 | fp16;
constexpr ck_kernel cached_attention{.attr_count = 3,
                                     .plan = plan_attention,
                                     .stage = fill_caches,
                                     .run = run_attention,
                                     .flags = CK_KERNEL_BATCH_INVARIANT};

}  // namespace

constinit const ck_kernel attention =
    describe("attention", takes<fp32, fp32, fp32, int32, fp32, caches, caches>, cached_attention);
constinit const ck_kernel paged_attention = describe(
    "paged_attention", takes<fp32, fp32, fp32, int32, fp32, caches, caches, int32, int32>, cached_attention);

}  // namespace ck::scalar
