// Attention with an online softmax. The queries of all the heads that share a KV head are rows of
// one product, so each block of keys and values is fetched once for all of them.
#include "sdk/attention.hpp"

#include "simd/attention/kv_cache.hpp"
#include "simd/attention/stretches.hpp"
#include "simd/products/microkernel.hpp"

namespace ck::simd {
namespace {

struct Caches {
  KvCache keys;
  KvCache values;
};

Caches caches_of(const ck_call* call, const Attention& /*op*/) {
  return {KvCache(call->node->args[CK_ATTENTION_K_CACHE]), KvCache(call->node->args[CK_ATTENTION_V_CACHE])};
}

// Packed attention keeps caches for the one step, in shared scratch.
Caches caches_of(const ck_call* call, const CachelessAttention& op) {
  const KvCache keys(CK_FP32, call->shared, call->node->loops[0], op.head_dim);
  return {keys, {CK_FP32, keys.key(op.kv_heads, 0), call->node->loops[0], op.head_dim}};
}

/// A batch of queries of one KV head, in the call's workspace.
class Batch {
 public:
  /// Queries that go through the cache together.
  static constexpr int64_t max_rows = 16 * tile_rows;

  static size_t workspace_bytes(int64_t head_dim) {
    return (tile_rows * key_block + 2 * max_rows * round_up(head_dim, panel_width)) * sizeof(float) +
           max_rows * sizeof(Query);
  }

  Batch(const ck_call* call, const auto& op, int64_t kv_head)
      : op_(op),
        kv_head_(kv_head),
        keys_(caches_of(call, op).keys),
        values_(caches_of(call, op).values),
        stride_(round_up(op.head_dim, panel_width)),
        scores_(static_cast<float*>(call->workspace)),
        scaled_(scores_ + tile_rows * key_block),
        sums_(scaled_ + max_rows * stride_),
        queries_(reinterpret_cast<Query*>(sums_ + max_rows * stride_)) {}

  void add(Slots slots, const float* query, float* out) {
    const Vec scale = splat(static_cast<float>(op_.scale * std::numbers::log2e));
    float* scaled = scaled_ + size_ * stride_;
    sweep(op_.head_dim, [&](auto at) { at.store(scaled, at.load(query) * scale); });
    std::fill_n(sums_ + size_ * stride_, stride_, 0.0F);
    queries_[size_] = {slots.first, slots.end, out};
    if (++size_ == max_rows) flush();
  }

  void flush() {
    if (size_ == 0) return;
    const Slots slots = seen_by_any({queries_, queries_ + size_});
    for (int64_t block = slots.first / key_block * key_block; block < slots.end; block += key_block) {
      for (int64_t r = 0; r < size_; r += tile_rows)
        attend(r, std::min<int64_t>(tile_rows, size_ - r), block);
    }
    for (int64_t r = 0; r < size_; ++r) write_average(queries_[r], sums_ + r * stride_, op_.head_dim);
    size_ = 0;
  }

  /// One of the queries that were flushed last.
  const Query& flushed(int64_t r) const { return queries_[r]; }

 private:
  void attend(int64_t first_row, int64_t rows, int64_t block) {
    const Slots seen = seen_by_any({queries_ + first_row, queries_ + first_row + rows});
    const int64_t first = std::max(block, seen.first / panel_width * panel_width);
    const int64_t count = std::min(block + key_block, seen.end) - first;
    if (count <= 0) return;
    // The next block comes from memory while this one is multiplied.
    const auto ahead = [&](int64_t block_bytes) {
      return count == key_block ? block_bytes : usual_fetch_ahead;
    };
    multiply({.rows = rows,
              .panels = ceil_div(count, panel_width),
              .depth = op_.head_dim,
              .a = scaled_ + first_row * stride_,
              .a_stride = stride_,
              .b_dtype = keys_.dtype(),
              .b = keys_.key(kv_head_, first),
              .b_stride = keys_.key_panel_bytes(),
              .c = scores_,
              .c_stride = key_block,
              .fetch_ahead = ahead(keys_.key_block_bytes())});
    for (int64_t r = 0; r < rows; ++r) {
      float* const sums = sums_ + (first_row + r) * stride_;
      weigh(queries_[first_row + r], scores_ + r * key_block, first, round_up(count, panel_width),
            {sums, sums + stride_});
    }
    multiply({.rows = rows,
              .panels = stride_ / panel_width,
              .depth = count,
              .a = scores_,
              .a_stride = key_block,
              .b_dtype = values_.dtype(),
              .b = values_.value(kv_head_, first),
              .b_stride = values_.value_panel_bytes(),
              .c = sums_ + first_row * stride_,
              .c_stride = stride_,
              .accumulate = true,
              .fetch_ahead = ahead(values_.value_block_bytes())});
  }

  const Heads& op_;
  int64_t kv_head_;
  KvCache keys_;
  KvCache values_;
  int64_t stride_;
  float* scores_;
  float* scaled_;
  float* sums_;
  Query* queries_;
  int64_t size_ = 0;
};

void plan_batches(const Heads& op, ck_kernel_plan* plan) {
  plan->tiles[0] = tile_rows;
  plan->tiles[1] = op.group;
  plan->stage_items = 2 * op.kv_heads;
  plan->workspace_bytes = Batch::workspace_bytes(op.head_dim);
}

const char* plan_attention(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  plan_batches(Heads(node), plan);
  plan->layouts[CK_ATTENTION_K_CACHE] = &key_layout;
  plan->layouts[CK_ATTENTION_V_CACHE] = &value_layout;
  return nullptr;
}

const char* plan_packed(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  const Heads op(node);
  plan_batches(op, plan);
  const KvCache cache(CK_FP32, nullptr, node->loops[0], op.head_dim);
  plan->shared_bytes = op.kv_heads * (cache.key_head_bytes() + cache.value_head_bytes());
  return nullptr;
}

template <class Op>
void fill_cache(const ck_call* call, int64_t item) {
  const auto* args = call->node->args;
  const Op op(call->node);
  const auto [keys, values] = caches_of(call, op);
  const int64_t head = item % op.kv_heads;
  for (int64_t t = 0; t < call->node->loops[0]; ++t) {
    if (item < op.kv_heads) {
      keys.store_key(head, op.end_slot(t) - 1, row(args[CK_ATTENTION_K], t) + head * op.head_dim);
    } else {
      values.store_value(head, op.end_slot(t) - 1, row(args[CK_ATTENTION_V], t) + head * op.head_dim);
    }
  }
}

using Decode = Stretches<Batch, plan_attention, fill_cache<Attention>>;

}  // namespace

constinit const ck_kernel decode_attention =
    vector_kernel("attention", takes<fp32, fp32, fp32, int32, fp32, fp32 | fp16, fp32 | fp16>,
                  {.name = "decode_attention",
                   .attr_count = 3,
                   .plan = Decode::plan,
                   .stage = Decode::stage,
                   .run = Decode::run});
constinit const ck_kernel attention =
    vector_kernel("attention", takes<fp32, fp32, fp32, int32, fp32, fp32 | fp16, fp32 | fp16>,
                  {.attr_count = 3,
                   .plan = plan_attention,
                   .stage = for_each_item<fill_cache<Attention>>,
                   .run = attend_in_batches<Batch>});
constinit const ck_kernel packed_attention =
    vector_kernel("packed_attention", takes<fp32, fp32, fp32, int32, fp32>,
                  {.attr_count = 3,
                   .plan = plan_packed,
                   .stage = for_each_item<fill_cache<CachelessAttention>>,
                   .run = attend_in_batches<Batch, CachelessAttention>});

}  // namespace ck::simd
