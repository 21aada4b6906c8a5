// Attention for one token. A few KV heads could not keep many threads busy, so `stage` attends to each
// of some stretches of the slots, and `run` merges the results.
#pragma once

#include <cmath>

#include "simd/attention/softmax.hpp"
#include "simd/kernels.hpp"

namespace ck::simd {

/// A `stage` function that takes its items one by one.
template <auto take>
void for_each_item(const ck_call* call) {
  for (int64_t item = call->begin[0]; item < call->end[0]; ++item) take(call, item);
}

/// Made of the parts of a kernel for many tokens. `fill_cache` takes a call and an item: the keys of each
/// KV head, and then the values of each.
template <class Batch, auto plan_batches, auto fill_cache>
class Stretches {
 public:
  static const char* plan(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
    const Stretches sizes(node, nullptr);
    if (node->loops[0] > 1) return "it takes one token";
    if (sizes.op_.group > Batch::max_rows) return "too many heads share a KV head";
    plan_batches(host, node, plan);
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
    if (stretch == count - 1) {
      fill_cache(call, kv_head);
      fill_cache(call, op_.kv_heads + kv_head);
    }
    const float* const queries = row(call->node->args[CK_ATTENTION_Q]);
    Batch batch(call, op_, kv_head);
    const int64_t first_head = kv_head * op_.group;
    for (int64_t head = first_head; head < first_head + op_.group; ++head)
      batch.add(slots, queries + head * op_.head_dim, result(head, stretch) + average_field);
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

  sdk::Attention op_;
  int64_t stride_;
  float* results_;
};

}  // namespace ck::simd
