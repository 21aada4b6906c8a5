// Attention's two products on the microkernel. The queries of all the heads that share a KV head are rows
// of one product, so each block of keys and values is fetched once for all of them.
#include "sdk/attention.hpp"

#include "sdk/shared_attention.hpp"
#include "simd/attention/kv_cache.hpp"
#include "simd/attention/strands.hpp"
#include "simd/products/microkernel.hpp"
#include "simd/sparse/indexed_attention.hpp"
#include "simd/training/mask.hpp"

namespace ck::simd {
namespace {

KvCache cache_of(const ck_call* call, const Attention& /*op*/, bool keys) {
  return {keys, call->node->args[keys ? CK_ATTENTION_K_CACHE : CK_ATTENTION_V_CACHE]};
}

// Packed attention keeps caches for the one step, in shared scratch.
KvCache cache_of(const ck_call* call, const CachelessAttention& op, bool keys) {
  const KvCache first(true, CK_FP32, call->shared, op.head_dim);
  return keys ? first : KvCache(false, CK_FP32, first.block(op.block_count()), op.head_dim);
}

/// See strands.hpp.
template <class Op>
class VectorProducts {
 public:
  static constexpr int64_t tile = tile_rows;
  static constexpr int64_t max_rows = 16 * tile;

  static int64_t stride(int64_t head_dim) { return round_up(head_dim, panel_width); }

  static size_t workspace_bytes(const ck_node* node) {
    int64_t rows = max_rows;
    for (int arg = CK_ATTENTION_K_CACHE; is_cached && arg <= CK_ATTENTION_V_CACHE; ++arg) {
      if (node->args[arg]->dtype == CK_Q8_0) rows = max_rows + 2 * key_block;
    }
    return (tile * key_block + rows * stride(Heads(node).head_dim)) * sizeof(float);
  }

  static void plan(const ck_node* /*node*/, ck_kernel_plan* plan) {
    plan->tiles[0] = tile;
    if (!is_cached) return;
    plan->layouts[CK_ATTENTION_K_CACHE] = &key_layout;
    plan->layouts[CK_ATTENTION_V_CACHE] = &value_layout;
  }

  static void store(const ck_call* call, const Op& op, int64_t t, int64_t kv_head, bool keys) {
    const int64_t slot = op.end_slot(t) - 1;
    const float* from = row(call->node->args[keys ? CK_ATTENTION_K : CK_ATTENTION_V], t);
    cache_of(call, op, keys)
        .store(op.block_of(t, kv_head, slot), slot % key_block, from + kv_head * op.head_dim);
  }

  VectorProducts(const ck_call* call, const Op& op, std::byte* workspace)
      : op_(op),
        out_(row(call->node->args[CK_ATTENTION_OUT])),
        keys_{cache_of(call, op, true)},
        values_{cache_of(call, op, false)},
        stride_(stride(op.head_dim)),
        scores_(reinterpret_cast<float*>(workspace)),
        scaled_(scores_ + tile * key_block) {}

  void set_query(int64_t r, const float* query) {
    const Vec scale = splat(static_cast<float>(op_.scale * std::numbers::log2e));
    sweep(op_.head_dim, [&](auto at) { at.store(scaled_ + r * stride_, at.load(query) * scale); });
  }

  void read_from(const KvCache& keys, const KvCache& values) {
    keys_.cache = keys;
    values_.cache = values;
  }

  void open(int64_t block, int64_t next, Slots slots) {
    keys_.open(block, next, slots, scaled_, max_rows * stride_);
    values_.open(block, next, slots, scaled_, (max_rows + key_block) * stride_);
  }

  void attend(int64_t first_row, std::span<Query> queries, float* sums, int64_t block_start) const {
    const int64_t rows = std::ssize(queries);
    const Slots seen = within_block({queries.front().first_slot, queries.back().end_slot}, block_start);
    if (seen.first >= seen.end) return;
    const int64_t first = seen.first / panel_width * panel_width;
    const int64_t count = round_up(seen.end, panel_width) - first;
    multiply({.rows = rows,
              .panels = count / panel_width,
              .depth = op_.head_dim,
              .a = scaled_ + first_row * stride_,
              .a_stride = stride_,
              .b_dtype = keys_.dtype,
              .b = keys_.data + first * op_.head_dim * element_bytes(keys_.dtype),
              .b_stride = panel_width * op_.head_dim * element_bytes(keys_.dtype),
              .c = scores_,
              .c_stride = key_block,
              .fetch_ahead = keys_.fetch_ahead});
    for (int64_t r = 0; r < rows; ++r) {
      weigh(queries[r], scores_ + r * key_block, block_start + first, count,
            {sums + r * stride_, sums + (r + 1) * stride_});
      if constexpr (!is_cached) drop_weights(queries[r], scores_ + r * key_block, block_start + first, count);
    }
    // Other slots may be left from another sequence, and a weight of 0 would not hide a NaN there.
    multiply({.rows = rows,
              .panels = stride_ / panel_width,
              .depth = seen.end - seen.first,
              .a = scores_ + seen.first - first,
              .a_stride = key_block,
              .b_dtype = values_.dtype,
              .b = values_.data + seen.first * panel_width * element_bytes(values_.dtype),
              .b_stride = key_block * panel_width * element_bytes(values_.dtype),
              .c = sums,
              .c_stride = stride_,
              .accumulate = true,
              .fetch_ahead = values_.fetch_ahead});
  }

 private:
  static constexpr bool is_cached = std::is_same_v<Op, Attention>;

  /// Their total is taken already. A query's row and head follow from where its output goes.
  void drop_weights(const Query& query, float* weights, int64_t first_slot, int64_t count) const {
    if (!op_.dropout.is_on()) return;
    const int64_t t = query.end_slot - 1;
    const Mask mask = op_.dropout.of_row(t).part((query.out - out_) / op_.head_dim % op_.heads);
    for (int64_t i = 0; i < count; i += lanes)
      simd::store(weights + i, load(weights + i) * mask_from<-1>(mask, t - first_slot - i));
  }

  /// A block as the microkernel reads it.
  struct Factor {
    void open(int64_t block, int64_t next, Slots slots, float* scratch, int64_t offset) {
      if (cache.dtype() == CK_Q8_0) {
        cache.dequantize(block, cache.block(next) - cache.block(block), slots, scratch + offset);
        data = reinterpret_cast<const std::byte*>(scratch + offset);
        return;
      }
      dtype = cache.dtype();
      data = cache.block(block);
      // The next block comes from memory while this one is multiplied.
      fetch_ahead = next == block ? usual_fetch_ahead : cache.block(next) - data;
    }

    KvCache cache;
    ck_dtype dtype = CK_FP32;
    const std::byte* data = nullptr;
    int64_t fetch_ahead = 0;
  };

  const Op& op_;
  const float* out_;
  Factor keys_;
  Factor values_;
  int64_t stride_;
  float* scores_;
  float* scaled_;
};

using Cached = CachedAttention<VectorProducts<Attention>>;
using Packed = WholeQueries<VectorProducts<CachelessAttention>, CachelessAttention>;

const char* plan_packed(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  const CachelessAttention op(node);
  Packed::plan(node, plan);
  for (const bool keys : {true, false})
    plan->shared_bytes += op.block_count() * KvCache(keys, CK_FP32, nullptr, op.head_dim).block_bytes();
  return nullptr;
}

constexpr ck_kernel cached{.attr_count = 3,
                           .plan = Cached::plan,
                           .stage = Cached::stage,
                           .run = Cached::run,
                           .flags = CK_KERNEL_BATCH_INVARIANT};

}  // namespace

constinit const ck_kernel attention = vector_kernel("attention", takes_dense<any_cache>, cached);
constinit const ck_kernel paged_attention = vector_kernel("paged_attention", takes_paged<any_cache>, cached);
constinit const ck_kernel shared_attention =
    vector_kernel("shared_attention", takes_shared<any_cache>, only_reading<cached>());
constinit const ck_kernel paged_shared_attention =
    vector_kernel("paged_shared_attention", takes_paged_shared<any_cache>, only_reading<cached>());
constinit const ck_kernel indexed_attention =
    vector_kernel("indexed_attention", takes_indexed, indexed_kernel<VectorProducts<Attention>>);
constinit const ck_kernel paged_indexed_attention =
    vector_kernel("paged_indexed_attention", takes_paged_indexed, indexed_kernel<VectorProducts<Attention>>);
constinit const ck_kernel packed_attention =
    vector_kernel("packed_attention", takes_packed,
                  {.attr_count = 5, .plan = plan_packed, .stage = Packed::stage, .run = Packed::run});

}  // namespace ck::simd
