// The online softmax of attention. Scores are in units of log 2, as the exponential wants them.
#pragma once

#include <algorithm>
#include <limits>
#include <span>

#include "sdk/attention.hpp"
#include "simd/math.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {

using sdk::Slots;

/// Softmax goes through the slots in blocks of this size, which so fixes the order of its sums.
inline constexpr int64_t key_block = CK_PAGE_SLOTS;

struct Query {
  int64_t first_slot;
  int64_t end_slot;
  float* out;
  /// The highest score so far, and the sum of the weights relative to it.
  float highest = std::numeric_limits<float>::lowest();
  float total = 0;
};

/// Those of the slots that are in the block that starts at `start`, counted from there.
constexpr Slots within_block(Slots slots, int64_t start) {
  return {std::max<int64_t>(slots.first - start, 0), std::min(slots.end - start, key_block)};
}

/// Turns the scores for `count` slots from `first` on into weights, and rescales `sums`, the weighted
/// values so far. All three sizes are whole pairs of vectors. A slot that the query does not see gets
/// a weight of exactly 0, so its neighbours cannot change its bits.
inline void weigh(Query& query, float* scores, int64_t first, int64_t count, std::span<float> sums) {
  constexpr float minus_infinity = -std::numeric_limits<float>::infinity();
  std::fill(scores, scores + std::clamp<int64_t>(query.first_slot - first, 0, count), minus_infinity);
  std::fill(scores + std::clamp<int64_t>(query.end_slot - first, 0, count), scores + count, minus_infinity);

  Vec highest = splat(query.highest);
  for (int64_t i = 0; i < count; i += 2 * lanes) {
    highest = max(max(load(scores + i), load(scores + i + lanes)), highest);
  }
  const float new_highest = max_of_lanes(highest);
  Vec total = splat(0);
  for (int64_t i = 0; i < count; i += lanes) {
    const Vec weights = exp2(load(scores + i) - splat(new_highest));
    store(scores + i, weights);
    total = total + weights;
  }
  const Vec decay = exp2(splat(query.highest - new_highest));
  for (size_t d = 0; d < sums.size(); d += lanes) store(&sums[d], load(&sums[d]) * decay);
  query.total = query.total * first_lane(decay) + sum_of_lanes(total);
  query.highest = new_highest;
}

}  // namespace ck::simd
