// Attention with both products in bf16. What enters a cache is rounded to fp16, its dtype, and then kept
// as the products want it: as their right operands, in bf16, for prefill and decode alike.
#include "sdk/attention.hpp"

#include <numeric>

#include "simd/attention/stretches.hpp"
#include "weights.hpp"

namespace ck::amx {
namespace {

using simd::key_block;
using simd::Query;
using simd::Slots;

static_assert(panel_width == step_depth,
              "slots and head_dim are each the columns of one product and the depth of the other");

/// One head of a cache. Keys are panels of slots. Values are panels of columns, block by block.
class CacheHead {
 public:
  static int64_t size(const ck_tensor* cache) {
    return round_up(cache->shape[1], key_block) * padded_depth(cache);
  }

  CacheHead(const ck_tensor* cache, int64_t head)
      : data_(row<uint16_t>(cache) + head * size(cache)), width_(padded_depth(cache)) {}

  uint16_t* key(int64_t slot) const { return data_ + place_in_panels(slot, 0, width_); }
  uint16_t* value(int64_t slot) const {
    return data_ + slot / key_block * key_block * width_ + place_in_panels(0, slot % key_block, key_block);
  }

  /// Makes panels one step deep of `count` slots from `first` on, and zeros after them.
  void copy_values(int64_t first, int64_t count, uint16_t* to) const {
    std::fill_n(to, width_ * step_depth, 0);
    for (int64_t d = 0; d < width_; d += panel_width, to += panel_width * step_depth) {
      std::copy_n(value(first) + d * key_block, round_up(count, 2) * panel_width, to);
      for (int64_t i = 0; i < panel_width; ++i) to[place_in_panels(i, count, step_depth)] = 0;
    }
  }

 private:
  uint16_t* data_;
  int64_t width_;
};

size_t cache_bytes(const ck_tensor* cache) {
  return cache->shape[0] * CacheHead::size(cache) * sizeof(uint16_t);
}

constexpr ck_layout key_layout{sizeof(ck_layout), "bf16 key tiles", cache_bytes};
constexpr ck_layout value_layout{sizeof(ck_layout), "bf16 value tiles", cache_bytes};

/// The queries of all the heads that share a KV head are the rows of one product.
Unit unit_of(const ck_node* node) { return Unit(node->loops[0] * Attention(node).group); }

/// A batch of queries of one KV head, in the call's workspace.
class Batch {
 public:
  /// Queries that go through the cache together.
  static constexpr int64_t max_rows = 4 * strip_rows;

  static size_t workspace_bytes(int64_t width) {
    return (strip_rows * key_block + max_rows * width) * (sizeof(float) + sizeof(uint16_t)) +
           step_depth * width * sizeof(uint16_t) + max_rows * sizeof(Query);
  }

  Batch(const ck_call* call, const Attention& op, int64_t kv_head)
      : op_(op),
        unit_(unit_of(call->node)),
        keys_(call->node->args[CK_ATTENTION_K_CACHE], kv_head),
        values_(call->node->args[CK_ATTENTION_V_CACHE], kv_head),
        width_(round_up(op.head_dim, step_depth)),
        scores_(static_cast<float*>(call->workspace)),
        sums_(scores_ + strip_rows * key_block),
        weights_(reinterpret_cast<uint16_t*>(sums_ + max_rows * width_)),
        scaled_(weights_ + strip_rows * key_block),
        last_step_(scaled_ + max_rows * width_),
        queries_(reinterpret_cast<Query*>(last_step_ + step_depth * width_)) {}

  void add(Slots slots, const float* query, float* out) {
    const simd::Vec scale = simd::splat(static_cast<float>(op_.scale * std::numbers::log2e));
    unit_.store_row(scaled_ + unit_.row_start(size_, width_), op_.head_dim,
                    [&](auto at) { return at.load(query) * scale; });
    std::fill_n(sums_ + size_ * width_, width_, 0.0F);
    queries_[size_] = {slots.first, slots.end, out};
    if (++size_ == max_rows) flush();
  }

  void flush() {
    if (size_ == 0) return;
    const Slots slots = simd::seen_by_any({queries_, queries_ + size_});
    for (int64_t block = slots.first / key_block * key_block; block < slots.end; block += key_block) {
      for (int64_t r = 0; r < size_; r += strip_rows) attend(r, std::min(strip_rows, size_ - r), block);
    }
    for (int64_t r = 0; r < size_; ++r) write_average(queries_[r], sums_ + r * width_, op_.head_dim);
    size_ = 0;
  }

  /// One of the queries that were flushed last.
  const Query& flushed(int64_t r) const { return queries_[r]; }

 private:
  void attend(int64_t first_row, int64_t rows, int64_t block) {
    const Slots seen = simd::seen_by_any({queries_ + first_row, queries_ + first_row + rows});
    const int64_t first = std::max(block, seen.first / step_depth * step_depth);
    const int64_t count = std::min(block + key_block, round_up(seen.end, step_depth)) - first;
    if (count <= 0) return;
    float* const sums = sums_ + first_row * width_;
    multiply({.unit = unit_,
              .rows = rows,
              .panels = count / panel_width,
              .depth = width_,
              .a = scaled_ + unit_.row_start(first_row, width_),
              .b = keys_.key(first),
              .b_stride = panel_width * width_,
              .c = scores_,
              .c_stride = key_block});
    for (int64_t r = 0; r < rows; ++r) {
      float* const scores = scores_ + r * key_block;
      weigh(queries_[first_row + r], scores, first, count, {sums + r * width_, sums + (r + 1) * width_});
      unit_.store_row(weights_ + unit_.row_start(r, count), count, [&](auto at) { return at.load(scores); });
    }
    add_values(rows, {first, std::min(first + count, seen.end)}, sums);
  }

  // Slots past the end may be left from another sequence, and a weight of 0 would not hide a NaN there.
  // So a last step that is not whole is read from a copy without them.
  void add_values(int64_t rows, Slots slots, float* sums) const {
    const auto add = [&](int64_t depth, const uint16_t* weights, const uint16_t* values,
                         int64_t panel_depth) {
      multiply({.unit = unit_,
                .rows = rows,
                .panels = width_ / panel_width,
                .depth = depth,
                .a = weights,
                .b = values,
                .b_stride = panel_width * panel_depth,
                .c = sums,
                .c_stride = width_,
                .accumulate = true});
    };
    const int64_t rest = slots.end % step_depth;
    const int64_t whole = slots.end - rest - slots.first;
    if (whole > 0) add(whole, weights_, values_.value(slots.first), key_block);
    if (rest == 0) return;
    values_.copy_values(slots.end - rest, rest, last_step_);
    add(step_depth, weights_ + whole * unit_.height(), last_step_, step_depth);
  }

  const Attention& op_;
  Unit unit_;
  CacheHead keys_;
  CacheHead values_;
  int64_t width_;
  float* scores_;
  float* sums_;
  uint16_t* weights_;
  uint16_t* scaled_;
  uint16_t* last_step_;
  Query* queries_;
  int64_t size_ = 0;
};

const char* plan_attention(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  const Attention op(node);
  plan->layouts[CK_ATTENTION_K_CACHE] = &key_layout;
  plan->layouts[CK_ATTENTION_V_CACHE] = &value_layout;
  // The fewest tokens whose queries fill whole strips.
  plan->tiles[0] = strip_rows / std::gcd(strip_rows, op.group);
  plan->tiles[1] = op.group;
  plan->stage_items = 2 * op.kv_heads;
  plan->workspace_bytes = Batch::workspace_bytes(round_up(op.head_dim, step_depth));
  return nullptr;
}

simd::Vec rounded_to_fp16(simd::Vec value) {
  std::array<uint16_t, simd::lanes> narrow{};
  simd::store_fp16(narrow.data(), value);
  return simd::load_fp16(narrow.data());
}

void fill_cache(const ck_call* call, int64_t item) {
  const auto* args = call->node->args;
  const Attention op(call->node);
  // A strip of one row is a plain array.
  const Unit plain(1);
  auto* const narrow = static_cast<uint16_t*>(call->workspace);
  const bool keys = item < op.kv_heads;
  const int64_t head = item % op.kv_heads;
  const CacheHead cache(args[keys ? CK_ATTENTION_K_CACHE : CK_ATTENTION_V_CACHE], head);
  for (int64_t t = 0; t < call->node->loops[0]; ++t) {
    const float* from = row(args[keys ? CK_ATTENTION_K : CK_ATTENTION_V], t) + head * op.head_dim;
    plain.store_row(narrow, op.head_dim, [&](auto at) { return rounded_to_fp16(at.load(from)); });
    if (keys) {
      store_column(cache.key(op.positions[t]), narrow, op.head_dim);
    } else {
      uint16_t* const to = cache.value(op.positions[t]);
      for (int64_t d = 0; d < op.head_dim; ++d) to[place_in_panels(d, 0, key_block)] = narrow[d];
    }
  }
}

using Decode = simd::Stretches<Batch, plan_attention, fill_cache>;

}  // namespace

constinit const ck_kernel decode_attention =
    describe("attention", takes<fp32, fp32, fp32, int32, fp32, fp16, fp16>,
             on_tiles({.name = "tile_decode_attention",
                       .attr_count = 3,
                       .plan = Decode::plan,
                       .stage = Decode::stage,
                       .run = Decode::run}));
constinit const ck_kernel attention = describe("attention", takes<fp32, fp32, fp32, int32, fp32, fp16, fp16>,
                                               on_tiles({.name = "tile_attention",
                                                         .attr_count = 3,
                                                         .plan = plan_attention,
                                                         .stage = simd::for_each_item<fill_cache>,
                                                         .run = attend_in_batches<Batch>}));

}  // namespace ck::amx
