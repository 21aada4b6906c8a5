// What any kernel for "indexed_attention" needs besides a kernel for "attention".
#pragma once

#include <bit>
#include <functional>
#include <span>

#include <ckernel/sparse_ops.h>

#include "sdk/attention.hpp"
#include "sdk/rope.hpp"

namespace ck::sdk {

/// The node as one of "attention" or "paged_attention", with one more argument: the chosen blocks.
class AttentionPart {
 public:
  static constexpr int chosen_arg = 15;

  /// `chosen` is int32 [rows, most_blocks(whole)].
  AttentionPart(const ck_node* whole, void* chosen)
      : shape_{whole->loops[0], most_blocks(whole)},
        chosen_{.struct_size = sizeof chosen_,
                .data = chosen,
                .shape = shape_.data(),
                .rank = 2,
                .dtype = CK_INT32},
        node_{sizeof node_, args_.data(), whole->attrs, whole->loops} {
    std::copy_n(whole->args, CK_ATTENTION_V_CACHE + 1, args_.begin());
    args_[chosen_arg] = &chosen_;
    if (whole->args[CK_ATTENTION_K_CACHE]->rank == 3) return;
    args_[CK_PAGED_SEQUENCES] = whole->args[CK_PAGED_INDEXED_SEQUENCES];
    args_[CK_PAGED_PAGE_TABLE] = whole->args[CK_PAGED_INDEXED_PAGE_TABLE];
  }
  AttentionPart(const AttentionPart&) = delete;
  AttentionPart& operator=(const AttentionPart&) = delete;

  /// The most whole blocks that a sequence can have.
  static int64_t all_blocks(const ck_node* whole) {
    const ck_tensor* cache = whole->args[CK_ATTENTION_K_CACHE];
    const int64_t slots = cache->rank == 3
                              ? cache->shape[1]
                              : columns(whole->args[CK_PAGED_INDEXED_PAGE_TABLE]) * CK_PAGE_SLOTS;
    return slots / whole->attrs[CK_INDEXED_BLOCK]->integer;
  }
  static int64_t most_blocks(const ck_node* whole) {
    return std::min(all_blocks(whole), whole->attrs[CK_INDEXED_BLOCKS]->integer);
  }
  static int64_t chosen_bytes(const ck_node* whole) {
    return round_up(whole->loops[0] * most_blocks(whole) * int64_t{sizeof(int32_t)}, 64);
  }

  const ck_node* node() const { return &node_; }

 private:
  std::array<int64_t, 2> shape_;
  ck_tensor chosen_;
  std::array<const ck_tensor*, chosen_arg + 1> args_{};
  ck_node node_;
};

/// For an AttentionPart. A row's slots are the positions that it attends to, numbered from 0 without gaps.
struct ChosenAttention : Attention {
  explicit ChosenAttention(const ck_node* part)
      : Attention(part),
        block(part->attrs[CK_INDEXED_BLOCK]->integer),
        chosen(part->args[AttentionPart::chosen_arg]) {}

  int64_t whole_blocks(int64_t t) const { return Attention::end_slot(t) / block; }
  /// The blocks that the row leaves out.
  int64_t dropped(int64_t t) const { return std::max<int64_t>(0, whole_blocks(t) - columns(chosen)); }
  int64_t position_of(int64_t t, int64_t slot) const {
    if (dropped(t) == 0 || slot / block >= columns(chosen)) return slot + dropped(t) * block;
    return row<const int32_t>(chosen, t)[slot / block] * block + slot % block;
  }

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): kernels take the type as a template argument.
  int64_t end_slot(int64_t t) const { return Attention::end_slot(t) - dropped(t) * block; }
  bool follows(int64_t t) const { return dropped(t) == 0 && Attention::follows(t); }
  int64_t run_of(int64_t t, int64_t kv_head, int64_t slot) const {
    return Attention::run_of(t, kv_head, position_of(t, slot));
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

  /// Which row of the index cache has a position of row t's sequence.
  int64_t index_row(int64_t t, int64_t position) const {
    if (page_table == nullptr) return position;
    return int64_t{row<const int32_t>(page_table, sequences[t])[position / CK_PAGE_SLOTS]} * CK_PAGE_SLOTS +
           position % CK_PAGE_SLOTS;
  }
  int64_t key_row(int64_t t, int64_t number) const { return index_row(t, (number + 1) * block - 1); }

  /// Notes row t's best blocks, in rising order. `spare` has room for the scores.
  void choose(int64_t t, const float* scores, uint32_t* spare) const {
    // Scores are not negative, so they order as their bits do, and NaNs get a place too.
    const std::span ranks(spare, whole_blocks(t));
    std::transform(scores, scores + ranks.size(), spare, ck_fp32_to_bits);
    const auto best = ranks.first(columns(chosen));
    std::ranges::nth_element(ranks, ranks.begin() + std::ssize(best) - 1, std::greater());
    const uint32_t least = best.back();
    int64_t ties = std::ranges::count(best, least);
    auto* out = row<int32_t>(chosen, t);
    for (int32_t number = 0; number < std::ssize(ranks); ++number) {
      const uint32_t rank = ck_fp32_to_bits(scores[number]);
      if (rank > least || (rank == least && ties-- > 0)) *out++ = number;
    }
  }

  int64_t block;
  const ck_tensor* chosen;
};

/// Turns the last row of a block into the block's key.
inline void make_block_key(const ck_node* node, const ChosenAttention& op, int64_t t, std::span<float> key) {
  const auto* attrs = node->attrs;
  const int64_t first = op.positions[t] + 1 - op.block;
  for (int64_t position = first; position < op.positions[t]; ++position) {
    for_each_in_row(node->args[CK_INDEXED_INDEX_CACHE], op.index_row(t, position),
                    [&](int64_t i, float value) { key[i] += value; });
  }
  double squares = 0;
  for (float& value : key) {
    value /= static_cast<float>(op.block);
    squares += double{value} * value;
  }
  const double scale = 1 / std::sqrt(squares / static_cast<double>(key.size()) + attrs[CK_INDEXED_EPS]->real);
  const float* gamma = row(node->args[CK_INDEXED_INDEX_GAMMA]);
  for (float& value : key) value = static_cast<float>(value * scale * *gamma++);

  const int64_t angles = attrs[CK_INDEXED_ANGLES]->integer;
  const auto magnitude = static_cast<float>(attrs[CK_INDEXED_MAGNITUDE]->real);
  for (int64_t i = 0; i < angles; ++i) {
    const float angle = static_cast<float>(first) *
                        rope_frequency(*attrs[CK_INDEXED_THETA], *attrs[CK_INDEXED_DIVISORS], i, angles);
    const float cos = magnitude * std::cos(angle);
    const float sin = magnitude * std::sin(angle);
    const float low = key[i];
    key[i] = low * cos - key[i + angles] * sin;
    key[i + angles] = key[i + angles] * cos + low * sin;
  }
}

/// Stores all the rows of index_k. `scratch` has room for one.
inline void fill_index_cache(const ck_node* node, const ChosenAttention& op, float* scratch) {
  const ck_tensor* cache = node->args[CK_INDEXED_INDEX_CACHE];
  const std::span values(scratch, columns(cache));
  for (int64_t t = 0; t < node->loops[0]; ++t) {
    std::copy_n(row(node->args[CK_INDEXED_INDEX_K], t), values.size(), scratch);
    if ((op.positions[t] + 1) % op.block == 0) make_block_key(node, op, t, values);
    const int64_t index = op.index_row(t, op.positions[t]);
    if (cache->dtype == CK_FP32) {
      std::ranges::copy(values, row(cache, index));
    } else {
      std::ranges::transform(values, row<uint16_t>(cache, index), ck_fp32_to_fp16);
    }
  }
}

inline constexpr ck_dtype_set any_index_cache = fp32 | fp16;
inline constexpr auto takes_indexed =
    takes<fp32, fp32, fp32, int32, fp32, any_cache, any_cache, fp32, fp32, fp32, any_index_cache>;
inline constexpr auto takes_paged_indexed = takes<fp32, fp32, fp32, int32, fp32, any_cache, any_cache, fp32,
                                                  fp32, fp32, any_index_cache, int32, int32>;

}  // namespace ck::sdk
