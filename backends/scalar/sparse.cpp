#include "kernels.hpp"
#include "sdk/indexed_attention.hpp"
#include "sdk/ngrams.hpp"
#include "sums.hpp"

namespace ck::scalar {
namespace {

const char* plan_indexed(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  const AttentionPart part(node, nullptr);
  const Attention op(part.node());
  plan->stage_items = 1;
  plan->shared_bytes = AttentionPart::chosen_bytes(node);
  plan->workspace_bytes = (op.slots + op.head_dim + columns(node->args[CK_INDEXED_INDEX_K])) * sizeof(double);
  return nullptr;
}

float block_score(const ck_node* node, int64_t t, int64_t key_row) {
  const ck_tensor* keys = node->args[CK_INDEXED_INDEX_CACHE];
  const ck_tensor* queries = node->args[CK_INDEXED_INDEX_Q];
  double score = 0;
  for (int64_t first = 0; first < columns(queries); first += columns(keys))
    score += std::max(times_row(row(queries, t) + first, keys, key_row), 0.0);
  return static_cast<float>(score);
}

void store_and_choose(const ck_call* call) {
  const AttentionPart part(call->node, call->shared);
  const ChosenAttention op(part.node());
  auto* scores = static_cast<float*>(call->workspace);
  ck_call storing = *call;
  storing.node = part.node();
  storing.end = &op.kv_heads;
  attention.stage(&storing);
  fill_index_cache(call->node, op, scores);
  for (int64_t t = 0; t < call->node->loops[0]; ++t) {
    if (op.dropped(t) == 0) continue;
    for (int64_t number = 0; number < op.whole_blocks(t); ++number)
      scores[number] = block_score(call->node, t, op.key_row(t, number));
    op.choose(t, scores, static_cast<uint32_t*>(call->workspace) + op.whole_blocks(t));
  }
}

void run_indexed(const ck_call* call) {
  const auto* args = call->node->args;
  const AttentionPart part(call->node, call->shared);
  const ChosenAttention op(part.node());
  auto* scores = static_cast<double*>(call->workspace);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    for (int64_t head = call->begin[1]; head < call->end[1]; ++head) {
      const auto run = [&](int64_t slot) { return op.run_of(t, head / op.group, slot); };
      const float* query = row(args[CK_ATTENTION_Q], t) + head * op.head_dim;
      for (int64_t slot = 0; slot < op.end_slot(t); ++slot)
        scores[slot] = op.scale * times_row(query, args[CK_ATTENTION_K_CACHE], run(slot));
      const double log_total = log_sum_exp(0, op.end_slot(t), [&](int64_t slot) { return scores[slot]; });
      const RowSum mean(scores + op.slots, op.head_dim);
      for (int64_t slot = 0; slot < op.end_slot(t); ++slot)
        mean.add(std::exp(scores[slot] - log_total), args[CK_ATTENTION_V_CACHE], run(slot));
      mean.store(row(args[CK_ATTENTION_OUT], t) + head * op.head_dim);
    }
  }
}

constexpr ck_kernel indexed{.attr_count = CK_INDEXED_MAGNITUDE + 1,
                            .plan = plan_indexed,
                            .stage = store_and_choose,
                            .run = run_indexed,
                            .flags = CK_KERNEL_BATCH_INVARIANT};

}  // namespace

constinit const ck_kernel ngram_embedding = describe("ngram_embedding", takes_ngrams, ngram_kernel);
constinit const ck_kernel indexed_attention = describe("indexed_attention", takes_indexed, indexed);
constinit const ck_kernel paged_indexed_attention =
    describe("paged_indexed_attention", takes_paged_indexed, indexed);

}  // namespace ck::scalar
