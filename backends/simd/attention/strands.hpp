// The order of attention's sums, which depends on positions alone.
//
// Block i of a sequence's slots belongs to strand i % strand_count. A query takes an online softmax along
// each strand, and then folds the strands in order. With many rows, one call does all of that for its
// queries. A few rows of a few KV heads could not keep many threads busy, so there the threads share the
// strands in `stage`, and `run` folds them. The bits are the same.
//
// The two products are a backend's own. Its `Products` class has:
//   tile, max_rows                   the queries of one product, and of a batch
//   stride(head_dim)                 the floats that a query's sums take
//   workspace_bytes(node)
//   plan(node, plan)                 asks for layouts, and for a tile of rows
//   store(call, op, t, head, keys)   puts a row's key or value into its cache
//   Products(call, op, workspace)
//   set_query(r, query)
//   open(block, next, slots)         names the block to attend to, the one after it, and the slots in use
//   attend(first_row, queries, sums, block_start)
#pragma once

#include <cmath>

#include "simd/attention/softmax.hpp"
#include "simd/kernels.hpp"

namespace ck::simd {

inline constexpr int64_t strand_count = 8;

/// The strands from `first` up to `end`.
struct Strands {
  int64_t first;
  int64_t end;

  bool operator==(const Strands&) const = default;

  /// Their first block from this one on.
  constexpr int64_t block_from(int64_t block) const {
    const int64_t strand = block % strand_count;
    if (strand < first) return block + first - strand;
    return strand < end ? block : block + strand_count + first - strand;
  }
};

constexpr bool has_strand(Slots slots, int64_t strand) {
  return Strands{strand, strand + 1}.block_from(slots.first / key_block) * key_block < slots.end;
}

/// The weighted values of the strands so far, which it keeps in the query's output.
class Fold {
 public:
  void add(float highest, float total, const float* sums, std::span<float> out) {
    if (std::exchange(is_empty_, false)) {
      std::copy_n(sums, out.size(), out.data());
      highest_ = highest;
      total_ = total;
      return;
    }
    const float new_highest = std::max(highest_, highest);
    const Vec ours = exp2(splat(highest_ - new_highest));
    const Vec theirs = exp2(splat(highest - new_highest));
    sweep(std::ssize(out),
          [&](auto at) { at.store(out.data(), fma(at.load(sums), theirs, at.load(out.data()) * ours)); });
    total_ = total_ * first_lane(ours) + total * first_lane(theirs);
    highest_ = new_highest;
  }

  void finish(float sink, std::span<float> out) const {
    const Vec scale = sink == Heads::no_sink ? splat(1 / total_) : scale_beside(sink);
    sweep(std::ssize(out), [&](auto at) { at.store(out.data(), at.load(out.data()) * scale); });
  }

 private:
  Vec scale_beside(float sink) const {
    const auto score = static_cast<float>(sink * std::numbers::log2e);
    const float highest = std::max(highest_, score);
    const Vec ours = exp2(splat(highest_ - highest));
    return ours / fma(splat(total_), ours, exp2(splat(score - highest)));
  }

  float highest_ = 0;
  float total_ = 0;
  bool is_empty_ = true;
};

/// Queries of one KV head and of consecutive tokens, which go through the cache together. So every slot
/// between the first that any of them sees and the last is their sequence's own.
template <class Products, class Op>
class Batch {
 public:
  /// `room` is the most strands that it takes at once.
  static size_t workspace_bytes(const ck_node* node, int64_t room) {
    return own_bytes(Products::stride(sdk::Heads(node).head_dim), room) + Products::workspace_bytes(node);
  }

  Batch(const ck_call* call, const Op& op, int64_t kv_head, int64_t room)
      : op_(op),
        q_(call->node->args[CK_ATTENTION_Q]),
        kv_head_(kv_head),
        stride_(Products::stride(op.head_dim)),
        sums_(static_cast<float*>(call->workspace)),
        queries_(reinterpret_cast<Query*>(sums_ + room * Products::max_rows * stride_)),
        products_(call, op, static_cast<std::byte*>(call->workspace) + own_bytes(stride_, room)) {}

  /// Adds the queries of token t, whose results go to `place(head)`. Calls `flush` when it needs room.
  void add(int64_t t, const auto& place, const auto& flush) {
    if (size_ > 0 && (t != token_ + 1 || !op_.follows(t))) flush();
    token_ = t;
    const Slots slots{op_.first_slot(t), op_.end_slot(t)};
    for (int64_t head = kv_head_ * op_.group; head < (kv_head_ + 1) * op_.group; ++head) {
      products_.set_query(size_, row(q_, t) + head * op_.head_dim);
      queries_[size_] = {slots.first, slots.end, place(head)};
      sinks_[size_] = op_.sink(head);
      if (++size_ == Products::max_rows) flush();
    }
  }

  /// Leaves each query's output in its place.
  void flush_outputs() {
    if (size_ == 0) return;
    std::array<Fold, Products::max_rows> folds;
    const auto out = [&](int64_t r) { return std::span(queries_[r].out, op_.head_dim); };
    for (int64_t strand = 0; strand < strand_count; ++strand) {
      if (!has_strand(seen(), strand)) continue;
      walk({strand, strand + 1});
      for (int64_t r = 0; r < size_; ++r) {
        const Query& query = queries_[r];
        if (has_strand({query.first_slot, query.end_slot}, strand))
          folds[r].add(query.highest, query.total, sums_ + r * stride_, out(r));
      }
    }
    for (int64_t r = 0; r < size_; ++r) folds[r].finish(sinks_[r], out(r));
    size_ = 0;
  }

  /// Leaves each strand's sums in the query's place, `pitch` apart, and after them its highest score and its
  /// total.
  void flush_strands(Strands strands, int64_t pitch) {
    if (size_ == 0) return;
    walk(strands);
    for (int64_t strand = strands.first; strand < strands.end; ++strand) {
      if (!has_strand(seen(), strand)) continue;
      for (int64_t r = 0, at = first_row(strands, strand); r < size_; ++r, ++at) {
        float* const rest = std::copy_n(sums_ + at * stride_, op_.head_dim, queries_[r].out + strand * pitch);
        rest[0] = queries_[at].highest;
        rest[1] = queries_[at].total;
      }
    }
    size_ = 0;
  }

 private:
  static int64_t own_bytes(int64_t stride, int64_t room) {
    return round_up(room * Products::max_rows * static_cast<int64_t>(stride * sizeof(float) + sizeof(Query)),
                    64);
  }

  Slots seen() const { return {queries_[0].first_slot, queries_[size_ - 1].end_slot}; }

  /// Each strand of a walk has whole tiles of sums and queries.
  int64_t first_row(Strands strands, int64_t strand) const {
    return (strand - strands.first) * round_up(size_, Products::tile);
  }

  /// Takes the strands' blocks in rising order, which memory serves fastest.
  void walk(Strands strands) {
    const Slots slots = seen();
    for (int64_t strand = strands.first; strand < strands.end; ++strand) {
      if (!has_strand(slots, strand)) continue;
      const int64_t at = first_row(strands, strand);
      std::fill_n(sums_ + at * stride_, size_ * stride_, 0.0F);
      for (int64_t r = 0; r < size_; ++r)
        queries_[at + r] = {queries_[r].first_slot, queries_[r].end_slot, queries_[r].out};
    }
    const int64_t end = ceil_div(slots.end, key_block);
    for (int64_t block = strands.block_from(slots.first / key_block), next = 0; block < end; block = next) {
      next = strands.block_from(block + 1);
      const int64_t start = block * key_block;
      products_.open(op_.block_of(token_, kv_head_, start),
                     op_.block_of(token_, kv_head_, next < end ? next * key_block : start),
                     within_block(slots, start));
      for (int64_t r = 0; r < size_; r += Products::tile) {
        const int64_t at = first_row(strands, block % strand_count) + r;
        products_.attend(r, std::span(queries_ + at, std::min(Products::tile, size_ - r)),
                         sums_ + at * stride_, start);
      }
    }
  }

  const Op& op_;
  const ck_tensor* q_;
  int64_t kv_head_;
  int64_t stride_;
  float* sums_;
  Query* queries_;
  Products products_;
  std::array<float, Products::max_rows> sinks_;
  int64_t size_ = 0;
  /// The last that was added.
  int64_t token_ = 0;
};

/// A kernel's functions for any number of rows.
template <class Products, class Op>
struct WholeQueries {
  static void plan(const ck_node* node, ck_kernel_plan* plan) {
    const Op op(node);
    plan->tiles[1] = op.group;
    plan->stage_items = stores_rows(node) ? 2 * op.kv_heads : 0;
    plan->workspace_bytes = Batch<Products, Op>::workspace_bytes(node, 1);
    Products::plan(node, plan);
  }

  static void stage(const ck_call* call) {
    const Op op(call->node);
    for (int64_t item = call->begin[0]; item < call->end[0]; ++item) {
      for (int64_t t = 0; t < call->node->loops[0]; ++t)
        Products::store(call, op, t, item % op.kv_heads, item < op.kv_heads);
    }
  }

  static void run(const ck_call* call) {
    const Op op(call->node);
    for (int64_t kv_head = call->begin[1] / op.group; kv_head < call->end[1] / op.group; ++kv_head) {
      Batch<Products, Op> batch(call, op, kv_head, 1);
      for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
        float* const out = row(call->node->args[CK_ATTENTION_OUT], t);
        batch.add(t, [&](int64_t head) { return out + head * op.head_dim; }, [&] { batch.flush_outputs(); });
      }
      batch.flush_outputs();
    }
  }
};

/// The kernel for "attention" and "paged_attention". For a few rows its stage items are
/// [KV heads, rows, strands].
template <class Products, class Op = sdk::Attention>
class CachedAttention {
 public:
  static bool has_few_rows(const ck_node* node) { return node->loops[0] <= 16; }

  static const char* plan(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
    Whole::plan(node, plan);
    if (!has_few_rows(node)) return nullptr;
    const CachedAttention sizes(node, nullptr);
    plan->stage_items = sizes.op_.kv_heads * sizes.rows_ * strand_count;
    plan->workspace_bytes = Batch<Products, Op>::workspace_bytes(node, strand_count);
    plan->shared_bytes = sizes.rows_ * sizes.op_.heads * strand_count * sizes.stride_ * sizeof(float);
    plan->stage_rounds = stores_first(node) ? 2 : 1;
    return nullptr;
  }

  static void stage(const ck_call* call) {
    if (!has_few_rows(call->node)) return Whole::stage(call);
    const CachedAttention self(call->node, call->shared);
    const int64_t items = self.rows_ * strand_count;
    for (int64_t kv_head = call->begin[0] / items; kv_head * items < call->end[0]; ++kv_head) {
      const int64_t begin = call->begin[0] - kv_head * items;
      const int64_t end = call->end[0] - kv_head * items;
      const int64_t storing = self.op_.positions[0] / key_block % strand_count;
      if (call->round == 0 && begin <= storing && storing < end && stores_rows(call->node))
        self.store(call, kv_head);
      if (call->round == 1 || !stores_first(call->node)) self.attend(call, kv_head, begin, end);
    }
  }

  static void run(const ck_call* call) {
    if (!has_few_rows(call->node)) return Whole::run(call);
    const CachedAttention self(call->node, call->shared);
    for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
      for (int64_t head = call->begin[1]; head < call->end[1]; ++head)
        self.fold(t, head, row(call->node->args[CK_ATTENTION_OUT], t) + head * self.op_.head_dim);
    }
  }

 private:
  using Whole = WholeQueries<Products, Op>;

  // A lone row is stored by the one item that reads its slot, which saves the threads a wait.
  static bool stores_first(const ck_node* node) { return node->loops[0] > 1 && stores_rows(node); }

  CachedAttention(const ck_node* node, void* shared)
      : op_(node),
        rows_(node->loops[0]),
        stride_(round_up(op_.head_dim + 2, 16)),
        results_(static_cast<float*>(shared)) {}

  Slots slots_of(int64_t t) const { return {op_.first_slot(t), op_.end_slot(t)}; }
  float* result(int64_t t, int64_t head, int64_t strand) const {
    return results_ + ((t * op_.heads + head) * strand_count + strand) * stride_;
  }

  void store(const ck_call* call, int64_t kv_head) const {
    for (int64_t t = 0; t < rows_; ++t) {
      for (const bool keys : {true, false}) Products::store(call, op_, t, kv_head, keys);
    }
  }

  /// Takes those of a KV head's items that lie from `begin` up to `end`.
  void attend(const ck_call* call, int64_t kv_head, int64_t begin, int64_t end) const {
    Batch<Products, Op> batch(call, op_, kv_head, strand_count);
    Strands batched{};
    const auto flush = [&] { batch.flush_strands(batched, stride_); };
    for (int64_t t = 0; t < rows_; ++t) {
      const Strands strands{std::max<int64_t>(begin - t * strand_count, 0),
                            std::min(end - t * strand_count, strand_count)};
      if (strands.first >= strands.end) continue;
      if (strands != batched) flush();
      batched = strands;
      batch.add(t, [&](int64_t head) { return result(t, head, 0); }, flush);
    }
    flush();
  }

  void fold(int64_t t, int64_t head, float* out) const {
    Fold folded;
    for (int64_t strand = 0; strand < strand_count; ++strand) {
      if (!has_strand(slots_of(t), strand)) continue;
      const float* sums = result(t, head, strand);
      folded.add(sums[op_.head_dim], sums[op_.head_dim + 1], sums, {out, out + op_.head_dim});
    }
    folded.finish(op_.sink(head), {out, out + op_.head_dim});
  }

  Op op_;
  int64_t rows_;
  int64_t stride_;
  float* results_;
};

}  // namespace ck::simd
