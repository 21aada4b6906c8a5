// Attention with an online softmax. The queries of all the heads that share a KV head are rows of
// one product, so each block of keys and values is fetched once for all of them.
#include "sdk/attention.hpp"

#include <cmath>

#include "simd/kv_cache.hpp"
#include "simd/microkernel.hpp"
#include "simd/softmax.hpp"

namespace ck::simd {
namespace {

/// Queries that go through the cache together.
constexpr int64_t batch_rows = 16 * tile_rows;

struct Caches {
  KvCache keys;
  KvCache values;
};

Caches caches_of(const ck_call* call, const Attention& /*op*/) {
  return {KvCache(call->node->args[CK_ATTENTION_K_CACHE]), KvCache(call->node->args[CK_ATTENTION_V_CACHE])};
}

// Packed attention keeps caches for the one step, in shared scratch.
Caches caches_of(const ck_call* call, const PackedAttention& op) {
  const KvCache keys(CK_FP32, call->shared, call->node->loops[0], op.head_dim);
  return {keys, {CK_FP32, keys.key(op.kv_heads, 0), call->node->loops[0], op.head_dim}};
}

/// A batch of queries of one KV head, in the call's workspace.
class Batch {
 public:
  static size_t workspace_bytes(int64_t head_dim) {
    return (tile_rows * key_block + 2 * batch_rows * round_up(head_dim, panel_width)) * sizeof(float) +
           batch_rows * sizeof(Query);
  }

  Batch(const ck_call* call, const auto& op, int64_t kv_head)
      : op_(op),
        kv_head_(kv_head),
        keys_(caches_of(call, op).keys),
        values_(caches_of(call, op).values),
        stride_(round_up(op.head_dim, panel_width)),
        scores_(static_cast<float*>(call->workspace)),
        scaled_(scores_ + tile_rows * key_block),
        sums_(scaled_ + batch_rows * stride_),
        queries_(reinterpret_cast<Query*>(sums_ + batch_rows * stride_)) {}

  void add(Slots slots, const float* query, float* out) {
    const Vec scale = splat(static_cast<float>(op_.scale * std::numbers::log2e));
    float* scaled = scaled_ + size_ * stride_;
    sweep(op_.head_dim, [&](auto at) { at.store(scaled, at.load(query) * scale); });
    std::fill_n(sums_ + size_ * stride_, stride_, 0.0F);
    queries_[size_] = {slots.first, slots.end, out};
    if (++size_ == batch_rows) flush();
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
    const auto ahead = [&](int64_t block_bytes) { return count == key_block ? block_bytes : usual_fetch_ahead; };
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

// The items are the keys of each head, and then the values of each.
template <class Op>
void fill_caches(const ck_call* call) {
  const auto* args = call->node->args;
  const Op op(call->node);
  const auto [keys, values] = caches_of(call, op);
  for (int64_t item = call->begin[0]; item < call->end[0]; ++item) {
    const int64_t head = item % op.kv_heads;
    for (int64_t t = 0; t < call->node->loops[0]; ++t) {
      if (item < op.kv_heads) {
        keys.store_key(head, op.end_slot(t) - 1, row(args[CK_ATTENTION_K], t) + head * op.head_dim);
      } else {
        values.store_value(head, op.end_slot(t) - 1, row(args[CK_ATTENTION_V], t) + head * op.head_dim);
      }
    }
  }
}

/// Attention for one token. A few KV heads could not keep many threads busy, so `stage` attends to each
/// of some stretches of the slots, and `run` merges the results.
class Stretches {
 public:
  static const char* plan(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
    const Stretches sizes(node, nullptr);
    if (node->loops[0] > 1) return "it takes one token";
    if (sizes.op_.group > batch_rows) return "too many heads share a KV head";
    plan_attention(host, node, plan);
    plan->stage_items = sizes.op_.kv_heads * count;
    plan->shared_bytes = sizes.op_.heads * count * sizes.stride_ * sizeof(float);
    return nullptr;
  }

  static void stage(const ck_call* call) {
    const Stretches stretches(call->node, call->shared);
    for (int64_t item = call->begin[0]; item < call->end[0]; ++item)
      stretches.attend(call, item / count, item % count);
  }

  static void run(const ck_call* call) {
    const Stretches stretches(call->node, call->shared);
    for (int64_t head = call->begin[1]; head < call->end[1]; ++head)
      stretches.merge(head, row(call->node->args[CK_ATTENTION_OUT]) + head * stretches.op_.head_dim);
  }

 private:
  static constexpr int64_t count = 8;
  /// A result is these two, and then the average.
  enum Field { highest_field, total_field, average_field };

  Stretches(const ck_node* node, void* shared)
      : op_(node),
        stride_(round_up(average_field + op_.head_dim, 16)),
        results_(static_cast<float*>(shared)) {}

  float* result(int64_t head, int64_t stretch) const { return results_ + (head * count + stretch) * stride_; }

  /// Whole blocks, or none. The last stretch has the token's own slot.
  Slots slots_of(int64_t stretch) const {
    const int64_t first = op_.first_slot(0) / key_block;
    const int64_t blocks = ceil_div(op_.end_slot(0), key_block) - first;
    const auto start = [&](int64_t at) {
      return std::clamp((first + at * blocks / count) * key_block, op_.first_slot(0), op_.end_slot(0));
    };
    return {start(stretch), start(stretch + 1)};
  }

  void attend(const ck_call* call, int64_t kv_head, int64_t stretch) const {
    const Slots slots = slots_of(stretch);
    if (slots.first == slots.end) return;
    const auto of_head = [&](int arg, int64_t head) {
      return row(call->node->args[arg]) + head * op_.head_dim;
    };
    if (stretch == count - 1) {
      const auto [keys, values] = caches_of(call, op_);
      keys.store_key(kv_head, slots.end - 1, of_head(CK_ATTENTION_K, kv_head));
      values.store_value(kv_head, slots.end - 1, of_head(CK_ATTENTION_V, kv_head));
    }
    Batch batch(call, op_, kv_head);
    const int64_t first_head = kv_head * op_.group;
    for (int64_t head = first_head; head < first_head + op_.group; ++head)
      batch.add(slots, of_head(CK_ATTENTION_Q, head), result(head, stretch) + average_field);
    batch.flush();
    for (int64_t i = 0; i < op_.group; ++i) {
      result(first_head + i, stretch)[highest_field] = batch.flushed(i).highest;
      result(first_head + i, stretch)[total_field] = batch.flushed(i).total;
    }
  }

  void merge(int64_t head, float* out) const {
    const float* last = result(head, count - 1);
    float highest = last[highest_field];
    float total = last[total_field];
    std::copy_n(last + average_field, op_.head_dim, out);
    for (int64_t stretch = 0; stretch < count - 1; ++stretch) {
      if (const Slots slots = slots_of(stretch); slots.first == slots.end) continue;
      const float* other = result(head, stretch);
      const float new_highest = std::max(highest, other[highest_field]);
      const float ours = total * std::exp2(highest - new_highest);
      const float theirs = other[total_field] * std::exp2(other[highest_field] - new_highest);
      highest = new_highest;
      total = ours + theirs;
      sweep(op_.head_dim, [&](auto at) {
        at.store(out, fma(at.load(other + average_field), splat(theirs / total),
                          at.load(out) * splat(ours / total)));
      });
    }
  }

  Attention op_;
  int64_t stride_;
  float* results_;
};

}  // namespace

constinit const ck_kernel decode_attention =
    vector_kernel("attention", takes<fp32, fp32, fp32, int32, fp32, fp32 | fp16, fp32 | fp16>,
                  {.name = "decode_attention",
                   .attr_count = 3,
                   .plan = Stretches::plan,
                   .stage = Stretches::stage,
                   .run = Stretches::run});
constinit const ck_kernel attention =
    vector_kernel("attention", takes<fp32, fp32, fp32, int32, fp32, fp32 | fp16, fp32 | fp16>,
                  {.attr_count = 3,
                   .plan = plan_attention,
                   .stage = fill_caches<Attention>,
                   .run = attend_in_batches<Batch>});
constinit const ck_kernel packed_attention =
    vector_kernel("packed_attention", takes<fp32, fp32, fp32, int32, fp32>,
                  {.attr_count = 3,
                   .plan = plan_packed,
                   .stage = fill_caches<PackedAttention>,
                   .run = attend_in_batches<Batch, PackedAttention>});

}  // namespace ck::simd
