#include "simd/sparse/block_scores.hpp"

#include "simd/kernels.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {
namespace {

constexpr int tile_heads = 4;
constexpr int tile_keys = 2;

Vec load_key(auto at, const float* key) { return at.load(key); }
Vec load_key(WholeVector at, const uint16_t* key) { return load_fp16(key + at.offset); }
Vec load_key(PartVector at, const uint16_t* key) {
  std::array<uint16_t, lanes> padded{};
  std::copy_n(key + at.offset, at.count, padded.begin());
  return load_fp16(padded.data());
}

/// A tile past the last head or block takes that one again, and drops the result.
template <class Element>
void score_in_tiles(const ck_node* node, const ChosenAttention& op, int64_t t, int64_t first, int64_t end,
                    float* scores) {
  const ck_tensor* cache = node->args[CK_INDEXED_INDEX_CACHE];
  const int64_t width = columns(cache);
  const int64_t heads = columns(node->args[CK_INDEXED_INDEX_Q]) / width;
  const float* all_queries = row(node->args[CK_INDEXED_INDEX_Q], t);
  const auto key_of = [&](int64_t number) {
    return row<const Element>(cache, op.key_row(t, std::min(number, end - 1)));
  };
  for (int64_t number = first; number < end; number += tile_keys) {
    const Element* keys[tile_keys];
    const Element* later[tile_keys];
    float totals[tile_keys] = {};
    unrolled<tile_keys>([&](int k) {
      keys[k] = key_of(number + k);
      later[k] = key_of(number + k + 2 * tile_keys);
    });
    for (int64_t head = 0; head < heads; head += tile_heads) {
      const float* queries[tile_heads];
      Vec sums[tile_keys][tile_heads];
      unrolled<tile_heads>([&](int h) {
        queries[h] = all_queries + std::min(head + h, heads - 1) * width;
        unrolled<tile_keys>([&](int k) { sums[k][h] = splat(0); });
      });
      sweep(width, [&](auto at) __attribute__((always_inline)) {
        unrolled<tile_keys>([&](int k) __attribute__((always_inline)) {
          __builtin_prefetch(later[k] + at.offset);
          const Vec key = load_key(at, keys[k]);
          unrolled<tile_heads>([&](int h) { sums[k][h] = fma(at.load(queries[h]), key, sums[k][h]); });
        });
      });
      unrolled<tile_heads>([&](int h) {
        if (head + h >= heads) return;
        unrolled<tile_keys>([&](int k) { totals[k] += std::max(sum_of_lanes(sums[k][h]), 0.0F); });
      });
    }
    std::copy_n(totals, std::min<int64_t>(tile_keys, end - number), scores + number);
  }
}

}  // namespace

void score_blocks(const ck_node* node, const ChosenAttention& op, int64_t t, int64_t first, int64_t end,
                  float* scores) {
  if (node->args[CK_INDEXED_INDEX_CACHE]->dtype == CK_FP32)
    return score_in_tiles<float>(node, op, t, first, end, scores);
  score_in_tiles<uint16_t>(node, op, t, first, end, scores);
}

}  // namespace ck::simd
