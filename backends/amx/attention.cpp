// Attention with both products in bf16. What enters a cache is rounded to fp16, its dtype, and then kept
// as the products want it: as their right operands, in bf16, for prefill and decode alike.
#include "sdk/attention.hpp"

#include <numeric>

#include "product.hpp"
#include "sdk/shared_attention.hpp"
#include "simd/attention/strands.hpp"

namespace ck::amx {
namespace {

using simd::key_block;
using simd::Query;
using simd::Slots;

static_assert(panel_width == step_depth,
              "slots and head_dim are each the columns of one product and the depth of the other");

/// key_block slots of one head of a cache. Keys are panels of slots, and values are panels of columns.
class CacheBlock {
 public:
  CacheBlock(const ck_tensor* cache, int64_t index)
      : data_(row<uint16_t>(cache) + index * key_block * padded_depth(cache)), width_(padded_depth(cache)) {}

  uint16_t* key(int64_t slot) const { return data_ + place_in_panels(slot, 0, width_); }
  uint16_t* value(int64_t slot) const { return data_ + place_in_panels(0, slot, key_block); }

  /// Makes panels of the one step that has these slots, with zeros for its others.
  void copy_values(Slots slots, uint16_t* to) const {
    const int64_t start = slots.first / step_depth * step_depth;
    const int64_t first = slots.first - start;
    const int64_t end = slots.end - start;
    std::fill_n(to, width_ * step_depth, 0);
    for (int64_t d = 0; d < width_; d += panel_width, to += panel_width * step_depth) {
      // Slots lie in pairs.
      const int64_t skipped = first / 2 * 2 * panel_width;
      std::copy_n(value(start) + d * key_block + skipped, round_up(end, 2) * panel_width - skipped,
                  to + skipped);
      for (int64_t i = 0; i < panel_width; ++i) {
        if (first % 2 != 0) to[place_in_panels(i, first - 1, step_depth)] = 0;
        if (end % 2 != 0) to[place_in_panels(i, end, step_depth)] = 0;
      }
    }
  }

 private:
  uint16_t* data_;
  int64_t width_;
};

size_t cache_bytes(const ck_tensor* cache) {
  return block_count(cache) * key_block * padded_depth(cache) * sizeof(uint16_t);
}

constexpr ck_layout key_layout{sizeof(ck_layout), "bf16 key tiles", cache_bytes};
constexpr ck_layout value_layout{sizeof(ck_layout), "bf16 value tiles", cache_bytes};

simd::Vec rounded_to_fp16(simd::Vec value) {
  std::array<uint16_t, simd::lanes> narrow{};
  simd::store_fp16(narrow.data(), value);
  return simd::load_fp16(narrow.data());
}

/// The kernel's note of the rows that choose its unit.
constexpr int unit_rows_param = 0;

/// See strands.hpp.
class Bf16Products {
 public:
  static constexpr int64_t tile = strip_rows;
  static constexpr int64_t max_rows = 4 * tile;

  static int64_t stride(int64_t head_dim) { return round_up(head_dim, step_depth); }

  static size_t workspace_bytes(const ck_node* node) {
    return tile * key_block * (sizeof(float) + sizeof(uint16_t)) +
           (max_rows + step_depth) * stride(Heads(node).head_dim) * sizeof(uint16_t);
  }

  static void plan(const ck_node* node, ck_kernel_plan* plan) {
    plan->layouts[CK_ATTENTION_K_CACHE] = &key_layout;
    plan->layouts[CK_ATTENTION_V_CACHE] = &value_layout;
    // The fewest tokens whose queries fill whole strips.
    plan->tiles[0] = tile / std::gcd(tile, Heads(node).group);
    plan->params[unit_rows_param] = tile;
  }

  static void store(const ck_call* call, const Attention& op, int64_t t, int64_t kv_head, bool keys) {
    const auto* args = call->node->args;
    auto* const narrow = static_cast<uint16_t*>(call->workspace);
    const float* from = row(args[keys ? CK_ATTENTION_K : CK_ATTENTION_V], t) + kv_head * op.head_dim;
    // A strip of one row is a plain array.
    Unit(1).store_row(narrow, op.head_dim, [&](auto at) { return rounded_to_fp16(at.load(from)); });
    const CacheBlock block(args[keys ? CK_ATTENTION_K_CACHE : CK_ATTENTION_V_CACHE],
                           op.block_of(t, kv_head, op.positions[t]));
    const int64_t slot = op.positions[t] % key_block;
    if (keys) return store_column(block.key(slot), narrow, op.head_dim);
    uint16_t* const to = block.value(slot);
    for (int64_t d = 0; d < op.head_dim; ++d) to[place_in_panels(d, 0, key_block)] = narrow[d];
  }

  Bf16Products(const ck_call* call, const Attention& op, std::byte* workspace)
      : op_(op),
        args_(call->node->args),
        unit_(call->params[unit_rows_param]),
        width_(stride(op.head_dim)),
        scores_(reinterpret_cast<float*>(workspace)),
        weights_(reinterpret_cast<uint16_t*>(scores_ + tile * key_block)),
        scaled_(weights_ + tile * key_block),
        part_step_(scaled_ + max_rows * width_) {}

  void set_query(int64_t r, const float* query) {
    const simd::Vec scale = simd::splat(static_cast<float>(op_.scale * std::numbers::log2e));
    unit_.store_row(scaled_ + unit_.row_start(r, width_), op_.head_dim,
                    [&](auto at) { return at.load(query) * scale; });
  }

  void open(int64_t block, int64_t /*next*/, Slots /*slots*/) { block_ = block; }

  void attend(int64_t first_row, std::span<Query> queries, float* sums, int64_t block_start) const {
    const int64_t rows = std::ssize(queries);
    const Slots seen = simd::within_block({queries.front().first_slot, queries.back().end_slot}, block_start);
    if (seen.first >= seen.end) return;
    const int64_t first = seen.first / step_depth * step_depth;
    const int64_t count = round_up(seen.end, step_depth) - first;
    multiply({.unit = unit_,
              .rows = rows,
              .panels = count / panel_width,
              .depth = width_,
              .a = scaled_ + unit_.row_start(first_row, width_),
              .b = CacheBlock(args_[CK_ATTENTION_K_CACHE], block_).key(first),
              .b_stride = panel_width * width_,
              .c = scores_,
              .c_stride = key_block});
    for (int64_t r = 0; r < rows; ++r) {
      float* const scores = scores_ + r * key_block;
      weigh(queries[r], scores, block_start + first, count, {sums + r * width_, sums + (r + 1) * width_});
      unit_.store_row(weights_ + unit_.row_start(r, count), count, [&](auto at) { return at.load(scores); });
    }
    add_values(rows, seen, sums);
  }

 private:
  // Other slots may be left from another sequence, and a weight of 0 would not hide a NaN there.
  // So a step that is not whole is read from a copy without them.
  void add_values(int64_t rows, Slots slots, float* sums) const {
    const CacheBlock values(args_[CK_ATTENTION_V_CACHE], block_);
    const uint16_t* weights = weights_;
    for (int64_t first = slots.first; first < slots.end;) {
      const int64_t whole = first % step_depth == 0 ? (slots.end - first) / step_depth * step_depth : 0;
      const int64_t end = whole > 0 ? first + whole : std::min(slots.end, round_up(first + 1, step_depth));
      const int64_t depth = std::max(whole, step_depth);
      if (whole == 0) values.copy_values({first, end}, part_step_);
      multiply({.unit = unit_,
                .rows = rows,
                .panels = width_ / panel_width,
                .depth = depth,
                .a = weights,
                .b = whole > 0 ? values.value(first) : part_step_,
                .b_stride = panel_width * (whole > 0 ? key_block : step_depth),
                .c = sums,
                .c_stride = width_,
                .accumulate = true});
      weights += depth * unit_.height();
      first = end;
    }
  }

  const Attention& op_;
  const ck_tensor* const* args_;
  Unit unit_;
  int64_t width_;
  float* scores_;
  uint16_t* weights_;
  uint16_t* scaled_;
  uint16_t* part_step_;
  int64_t block_ = 0;
};

using Cached = simd::CachedAttention<Bf16Products>;

// The queries of all the heads that share a KV head are the rows of one product.
const char* plan_on_vectors(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
  const int64_t rows = node->loops[0] * Heads(node).group;
  if (Unit(rows).uses_tiles()) return "it takes only a few queries";
  Cached::plan(host, node, plan);
  plan->params[unit_rows_param] = rows;
  return nullptr;
}

// Vectors and tiles sum in different orders, so only the kernel that always uses tiles is invariant.
constexpr ck_kernel for_few_queries(const char* name) {
  return on_tiles(
      {.name = name, .attr_count = 3, .plan = plan_on_vectors, .stage = Cached::stage, .run = Cached::run});
}
constexpr ck_kernel for_any_queries(const char* name) {
  return on_tiles({.name = name,
                   .attr_count = 3,
                   .plan = Cached::plan,
                   .stage = Cached::stage,
                   .run = Cached::run,
                   .flags = CK_KERNEL_BATCH_INVARIANT});
}

constexpr ck_kernel few_queries = for_few_queries("tile_decode_attention");
constexpr ck_kernel any_queries = for_any_queries("tile_attention");

}  // namespace

constinit const ck_kernel decode_attention = describe("attention", takes_dense<fp16>, few_queries);
constinit const ck_kernel attention = describe("attention", takes_dense<fp16>, any_queries);
constinit const ck_kernel paged_decode_attention =
    describe("paged_attention", takes_paged<fp16>, for_few_queries("tile_paged_decode_attention"));
constinit const ck_kernel paged_attention =
    describe("paged_attention", takes_paged<fp16>, for_any_queries("tile_paged_attention"));
constinit const ck_kernel shared_decode_attention = describe(
    "shared_attention", takes_shared<fp16>, only_reading<few_queries>("tile_shared_decode_attention"));
constinit const ck_kernel shared_attention =
    describe("shared_attention", takes_shared<fp16>, only_reading<any_queries>("tile_shared_attention"));
constinit const ck_kernel paged_shared_decode_attention =
    describe("paged_shared_attention", takes_paged_shared<fp16>,
             only_reading<few_queries>("tile_paged_shared_decode_attention"));
constinit const ck_kernel paged_shared_attention =
    describe("paged_shared_attention", takes_paged_shared<fp16>,
             only_reading<any_queries>("tile_paged_shared_attention"));

}  // namespace ck::amx
