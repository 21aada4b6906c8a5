// Attention's own kernel, after three rounds that store the rows, score the blocks and choose among them.
// A row within its budget reads the caches in place. For any other, the chosen slots are first gathered
// into whole blocks, so its cost does not grow with the text.
#pragma once

#include "simd/attention/kv_cache.hpp"
#include "simd/attention/strands.hpp"
#include "simd/sparse/block_scores.hpp"

namespace ck::simd {

/// Leaves it to the products to find a block.
struct Gathering : ChosenAttention {
  using ChosenAttention::ChosenAttention;

  struct Block {
    int64_t t;
    int64_t kv_head;
    int64_t first_slot;
  };
  static Block block_of(int64_t t, int64_t kv_head, int64_t slot) { return {t, kv_head, slot}; }
};

/// See strands.hpp. `Plain` are attention's products, which `read_from` points to other caches.
template <class Plain>
class GatheringProducts : public Plain {
 public:
  static size_t workspace_bytes(const ck_node* node) {
    return copy_bytes(node, true) + copy_bytes(node, false) + Plain::workspace_bytes(node);
  }

  /// The rows are stored before they are scored.
  static void store(const ck_call* /*call*/, const Gathering& /*op*/, int64_t /*t*/, int64_t /*kv_head*/,
                    bool /*keys*/) {}

  GatheringProducts(const ck_call* call, const Gathering& op, std::byte* workspace)
      : Plain(call, op, workspace + copy_bytes(call->node, true) + copy_bytes(call->node, false)),
        chosen_(op),
        caches_{whole(call->node, true), whole(call->node, false)},
        copies_{KvCache(true, caches_[0].dtype(), workspace, op.head_dim),
                KvCache(false, caches_[1].dtype(), workspace + copy_bytes(call->node, true), op.head_dim)} {}

  void open(Gathering::Block block, Gathering::Block next, Slots slots) {
    if (chosen_.dropped(block.t) == 0) {
      Plain::read_from(caches_[0], caches_[1]);
      return Plain::open(place_of(block, block.first_slot), place_of(next, next.first_slot), slots);
    }
    for (int64_t slot = slots.first, count = 0; slot < slots.end; slot += count) {
      const int64_t position = chosen_.position_of(block.t, block.first_slot + slot);
      count = std::min({slots.end - slot, chosen_.block - position % chosen_.block,
                        panel_width - slot % panel_width, panel_width - position % panel_width});
      for (const int i : {0, 1})
        caches_[i].copy(place_of(block, position), position % key_block, count, copies_[i].block(0), slot);
    }
    Plain::read_from(copies_[0], copies_[1]);
    Plain::open(0, 0, slots);
  }

 private:
  static KvCache whole(const ck_node* node, bool keys) {
    return {keys, node->args[keys ? CK_ATTENTION_K_CACHE : CK_ATTENTION_V_CACHE]};
  }
  static int64_t copy_bytes(const ck_node* node, bool keys) {
    return round_up(whole(node, keys).block_bytes(), 64);
  }

  int64_t place_of(Gathering::Block block, int64_t position) const {
    return chosen_.Attention::block_of(block.t, block.kv_head, position);
  }

  const Gathering& chosen_;
  std::array<KvCache, 2> caches_;
  std::array<KvCache, 2> copies_;
};

template <class Plain>
class IndexedCall {
 public:
  static const char* plan(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
    const AttentionPart part(node, nullptr);
    Gathered::plan(host, part.node(), plan);
    const int64_t score_bytes = AttentionPart::all_blocks(node) * int64_t{sizeof(float)};
    plan->params[attention_items] = plan->stage_items;
    plan->params[attention_shared] = round_up(static_cast<int64_t>(plan->shared_bytes), 64);
    plan->shared_bytes = plan->params[attention_shared] + AttentionPart::chosen_bytes(node) +
                         (shares_scores(node) ? node->loops[0] * score_bytes : 0);
    plan->workspace_bytes = std::max<size_t>({plan->workspace_bytes, static_cast<size_t>(2 * score_bytes),
                                              columns(node->args[CK_INDEXED_INDEX_K]) * sizeof(float)});
    plan->stage_items = all_items;
    // With many rows, attention's stage would only store them.
    plan->stage_rounds = own_rounds + (shares_scores(node) ? plan->stage_rounds : 0);
    return nullptr;
  }

  explicit IndexedCall(const ck_call* call)
      : call_(call),
        chosen_(static_cast<std::byte*>(call->shared) + call->params[attention_shared]),
        part_(call->node, chosen_),
        op_(part_.node()),
        inner_(*call) {
    inner_.node = part_.node();
  }

  void stage() {
    if (call_->round == storing) return store();
    if (call_->round == scoring) return score();
    if (call_->round == choosing) return choose();
    const Slots items = share_of(call_->params[attention_items]);
    inner_.begin = &items.first;
    inner_.end = &items.end;
    inner_.round -= own_rounds;
    if (items.first < items.end) Gathered::stage(&inner_);
  }

  void run() const { Gathered::run(&inner_); }

 private:
  using Gathered = CachedAttention<GatheringProducts<Plain>, Gathering>;

  enum Round { storing, scoring, choosing, own_rounds };
  /// What `plan` notes of attention's stage.
  enum Note { attention_items, attention_shared };
  /// Each round spreads its own work over these.
  static constexpr int64_t all_items = 64;

  /// With few rows the threads share each row's blocks, and so the scores. Otherwise they share the rows.
  static bool shares_scores(const ck_node* node) { return Gathered::has_few_rows(node); }

  int64_t rows() const { return call_->node->loops[0]; }

  /// This call's part of so many things.
  Slots share_of(int64_t count) const {
    return {call_->begin[0] * count / all_items, call_->end[0] * count / all_items};
  }

  float* scores_of(int64_t t) const {
    const int64_t blocks = AttentionPart::all_blocks(call_->node);
    if (!shares_scores(call_->node)) return static_cast<float*>(call_->workspace) + blocks;
    return reinterpret_cast<float*>(chosen_ + AttentionPart::chosen_bytes(call_->node)) + t * blocks;
  }

  void store() const {
    const Slots items = share_of(2 * op_.kv_heads + 1);
    for (int64_t item = items.first; item < items.end; ++item) {
      if (item == 2 * op_.kv_heads)
        return fill_index_cache(call_->node, op_, static_cast<float*>(call_->workspace));
      for (int64_t t = 0; t < rows(); ++t)
        Plain::store(&inner_, op_, t, item % op_.kv_heads, item < op_.kv_heads);
    }
  }

  void score() const {
    if (!shares_scores(call_->node)) return;
    for (int64_t t = 0; t < rows(); ++t) {
      const Slots blocks = share_of(op_.whole_blocks(t));
      if (op_.dropped(t) > 0) score_blocks(call_->node, op_, t, blocks.first, blocks.end, scores_of(t));
    }
  }

  void choose() const {
    const Slots own = share_of(rows());
    for (int64_t t = own.first; t < own.end; ++t) {
      if (op_.dropped(t) == 0) continue;
      if (!shares_scores(call_->node))
        score_blocks(call_->node, op_, t, 0, op_.whole_blocks(t), scores_of(t));
      op_.choose(t, scores_of(t), static_cast<uint32_t*>(call_->workspace));
    }
  }

  const ck_call* call_;
  std::byte* chosen_;
  AttentionPart part_;
  ChosenAttention op_;
  ck_call inner_;
};

template <class Plain>
constexpr ck_kernel indexed_kernel{.attr_count = CK_INDEXED_MAGNITUDE + 1,
                                   .plan = IndexedCall<Plain>::plan,
                                   .stage = [](const ck_call* call) { IndexedCall<Plain>(call).stage(); },
                                   .run = [](const ck_call* call) { IndexedCall<Plain>(call).run(); },
                                   .flags = CK_KERNEL_BATCH_INVARIANT};

}  // namespace ck::simd
