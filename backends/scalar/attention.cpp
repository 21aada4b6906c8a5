#include "sdk/attention.hpp"

#include <cstring>

#include "kernels.hpp"
#include "sdk/shared_attention.hpp"
#include "sums.hpp"

namespace ck::scalar {
namespace {

const char* plan_attention(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  const Attention op(node);
  plan->stage_items = stores_rows(node) ? op.kv_heads : 0;
  plan->workspace_bytes = (op.slots + op.head_dim) * sizeof(double);
  return nullptr;
}

void store(const ck_tensor* cache, int64_t run, const float* from) {
  const int64_t width = columns(cache);
  if (cache->dtype != CK_Q8_0) {
    for (int64_t d = 0; d < width; ++d) set_element(cache, run * width + d, from[d]);
    return;
  }
  for (int64_t d = 0; d < width; d += CK_RUN_LENGTH) {
    const CachedRun block(from + d);
    std::memcpy(static_cast<char*>(cache->data) + (run * width + d) / CK_RUN_LENGTH * sizeof block, &block,
                sizeof block);
  }
}

void fill_caches(const ck_call* call) {
  const auto* args = call->node->args;
  const Attention op(call->node);
  for (int64_t head = call->begin[0]; head < call->end[0]; ++head) {
    for (int64_t t = 0; t < call->node->loops[0]; ++t) {
      const int64_t run = op.run_of(t, head, op.positions[t]);
      store(args[CK_ATTENTION_K_CACHE], run, row(args[CK_ATTENTION_K], t) + head * op.head_dim);
      store(args[CK_ATTENTION_V_CACHE], run, row(args[CK_ATTENTION_V], t) + head * op.head_dim);
    }
  }
}

void attend(const ck_call* call, const Attention& op, int64_t t, int64_t head) {
  const auto* args = call->node->args;
  const float* query = row(args[CK_ATTENTION_Q], t) + head * op.head_dim;
  const auto run = [&](int64_t slot) { return op.run_of(t, head / op.group, slot); };
  auto* weights = static_cast<double*>(call->workspace);
  const int64_t first = op.first_slot(t);
  const int64_t end = op.end_slot(t);

  double highest = op.sink(head);
  for (int64_t slot = first; slot < end; ++slot) {
    weights[slot] = times_row(query, args[CK_ATTENTION_K_CACHE], run(slot)) * op.scale;
    highest = std::max(highest, weights[slot]);
  }
  double total = std::exp(op.sink(head) - highest);
  for (int64_t slot = first; slot < end; ++slot) total += weights[slot] = std::exp(weights[slot] - highest);
  const RowSum mean(weights + op.slots, op.head_dim);
  for (int64_t slot = first; slot < end; ++slot)
    mean.add(weights[slot] / total, args[CK_ATTENTION_V_CACHE], run(slot));
  mean.store(row(args[CK_ATTENTION_OUT], t) + head * op.head_dim);
}

void run_attention(const ck_call* call) {
  const Attention op(call->node);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    for (int64_t head = call->begin[1]; head < call->end[1]; ++head) attend(call, op, t, head);
  }
}

constexpr ck_kernel cached_attention{.attr_count = 3,
                                     .plan = plan_attention,
                                     .stage = fill_caches,
                                     .run = run_attention,
                                     .flags = CK_KERNEL_BATCH_INVARIANT};

}  // namespace

constinit const ck_kernel attention = describe("attention", takes_dense<any_cache>, cached_attention);
constinit const ck_kernel paged_attention =
    describe("paged_attention", takes_paged<any_cache>, cached_attention);
constinit const ck_kernel shared_attention =
    describe("shared_attention", takes_shared<any_cache>, only_reading<cached_attention>());
constinit const ck_kernel paged_shared_attention =
    describe("paged_shared_attention", takes_paged_shared<any_cache>, only_reading<cached_attention>());

}  // namespace ck::scalar
