#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "sdk/dropout.hpp"
#include "sdk/kernel.hpp"

namespace ck::sdk {

/// False for a node that only reads its caches: see shared_attention.hpp.
inline bool stores_rows(const ck_node* node) { return node->args[CK_ATTENTION_K] != nullptr; }

/// Of a cache or a pool.
inline int64_t heads_of(const ck_tensor* cache) { return cache->shape[cache->rank - 3]; }

/// The sizes and attributes of any attention op. They all begin with q, k, v and positions.
struct Heads {
  explicit Heads(const ck_node* node)
      : head_dim(node->attrs[CK_ATTENTION_HEAD_DIM]->integer),
        heads(columns(node->args[CK_ATTENTION_Q]) / head_dim),
        kv_heads(stores_rows(node) ? columns(node->args[CK_ATTENTION_K]) / head_dim
                                   : heads_of(node->args[CK_ATTENTION_K_CACHE])),
        group(heads / kv_heads),
        window(node->attrs[CK_ATTENTION_WINDOW]->integer),
        scale(node->attrs[CK_ATTENTION_SCALE]->real),
        positions(row<const int32_t>(node->args[CK_ATTENTION_POSITIONS])) {
    if (scale == 0) scale = 1 / std::sqrt(static_cast<double>(head_dim));
  }

  static constexpr float no_sink = -std::numeric_limits<float>::infinity();
  float sink(int64_t head) const { return sinks == nullptr ? no_sink : sinks[head]; }

  int64_t head_dim;
  int64_t heads;
  int64_t kv_heads;
  /// Query heads for each KV head.
  int64_t group;
  int64_t window;
  double scale;
  const int32_t* positions;
  const float* sinks = nullptr;
};

/// "attention" or "paged_attention". A sequence's slots are its positions, in blocks of CK_PAGE_SLOTS.
struct Attention : Heads {
  explicit Attention(const ck_node* node) : Heads(node), slots(node->args[CK_ATTENTION_K_CACHE]->shape[1]) {
    const bool is_dense = node->args[CK_ATTENTION_K_CACHE]->rank == 3;
    sinks = row(is_dense ? node->args[CK_ATTENTION_SINKS] : node->args[CK_PAGED_SINKS]);
    if (is_dense) return;
    sequences = row<const int32_t>(node->args[CK_PAGED_SEQUENCES]);
    page_table = node->args[CK_PAGED_PAGE_TABLE];
    slots = columns(page_table) * CK_PAGE_SLOTS;
  }

  /// Token t sees the slots from first_slot(t) up to end_slot(t).
  int64_t end_slot(int64_t t) const { return int64_t{positions[t]} + 1; }
  int64_t first_slot(int64_t t) const { return window == 0 ? 0 : std::max<int64_t>(0, end_slot(t) - window); }

  /// Whether token t is the next of token t - 1's sequence.
  bool follows(int64_t t) const {
    return positions[t] == end_slot(t - 1) && (page_table == nullptr || sequences[t] == sequences[t - 1]);
  }

  /// For a layout of whole blocks, each of one head: which of them has a slot of token t's sequence.
  int64_t block_of(int64_t t, int64_t kv_head, int64_t slot) const {
    if (page_table == nullptr) return kv_head * ceil_div(slots, CK_PAGE_SLOTS) + slot / CK_PAGE_SLOTS;
    return row<const int32_t>(page_table, sequences[t])[slot / CK_PAGE_SLOTS] * kv_heads + kv_head;
  }
  /// For row-major state: which run of head_dim is that slot.
  int64_t run_of(int64_t t, int64_t kv_head, int64_t slot) const {
    if (page_table == nullptr) return kv_head * slots + slot;
    return block_of(t, kv_head, slot) * CK_PAGE_SLOTS + slot % CK_PAGE_SLOTS;
  }

  /// The most that a sequence can have.
  int64_t slots;
  /// Null without pages.
  const int32_t* sequences = nullptr;
  const ck_tensor* page_table = nullptr;
};

/// The blocks of a cache or a pool, as Attention::block_of numbers them.
inline int64_t block_count(const ck_tensor* cache) {
  return cache->shape[0] * (cache->rank == 3 ? ceil_div(cache->shape[1], CK_PAGE_SLOTS) : cache->shape[1]);
}

/// Its slots are the rows of k and v. The keys of dropout are the argument after the sinks.
struct CachelessAttention : Heads {
  explicit CachelessAttention(const ck_node* node, int sinks_arg = CK_PACKED_SINKS)
      : Heads(node),
        blocks(ceil_div(node->args[CK_ATTENTION_Q]->shape[0], CK_PAGE_SLOTS)),
        dropout(node, sinks_arg + 1, CK_PACKED_RATE) {
    sinks = row(node->args[sinks_arg]);
  }

  bool starts_sequence(int64_t t) const { return t == 0 || positions[t] == 0; }
  static int64_t end_slot(int64_t t) { return t + 1; }
  int64_t first_slot(int64_t t) const {
    int64_t first = t;
    while (!starts_sequence(first) && t - first + 1 != window) --first;
    return first;
  }

  /// As Attention's, for a copy of k or v.
  static bool follows(int64_t /*t*/) { return true; }
  int64_t block_of(int64_t /*t*/, int64_t kv_head, int64_t slot) const {
    return kv_head * blocks + slot / CK_PAGE_SLOTS;
  }
  int64_t block_count() const { return kv_heads * blocks; }

  /// Of each head.
  int64_t blocks;
  Dropout dropout;
};

inline constexpr auto takes_packed = takes<fp32, fp32, fp32, int32, fp32, fp32, int32>;
inline constexpr auto takes_packed_backward =
    takes<fp32, fp32, fp32, int32, fp32, fp32, fp32, fp32, fp32, int32, fp32>;

struct Slots {
  int64_t first;
  int64_t end;
};

inline constexpr ck_dtype_set any_cache = fp32 | fp16 | CK_DTYPE_BIT(CK_Q8_0);

template <ck_dtype_set Caches>
inline constexpr auto takes_dense = takes<fp32, fp32, fp32, int32, fp32, Caches, Caches, fp32>;
template <ck_dtype_set Caches>
inline constexpr auto takes_paged = takes<fp32, fp32, fp32, int32, fp32, Caches, Caches, int32, int32, fp32>;

/// CK_RUN_LENGTH values as a q8_0 cache keeps them. It is laid out as a block of that dtype.
struct CachedRun {
  explicit CachedRun(const float* values) {
    // Magnitudes order as their bits do, with NaNs on top.
    uint32_t largest = 0;
    for (int i = 0; i < CK_RUN_LENGTH; ++i)
      largest = std::max(largest, ck_fp32_to_bits(values[i]) & 0x7FFFFFFFU);
    const float step = ck_fp32_from_bits(largest) / 127;
    scale = ck_fp32_to_fp16(step);
    if (!std::isnormal(step)) return;
    const float factor = 1 / step;
    for (int i = 0; i < CK_RUN_LENGTH; ++i) {
      const float code = values[i] * factor;
      codes[i] = static_cast<int8_t>(code + std::copysign(0x1.fffffep-2F, code));
    }
  }

  uint16_t scale;
  std::array<int8_t, CK_RUN_LENGTH> codes{};
};

}  // namespace ck::sdk
