#pragma once

#include <bit>
#include <cstdint>
#include <utility>

#include "support/split_mix.hpp"

namespace ck {

/// Where a seeded shuffle of 0 to `size` - 1 puts `index`. It needs no memory and has no state, as it is
/// a Feistel cipher, repeated until the result is in range. Checkpoints rely on this very order.
inline int64_t permute(int64_t index, int64_t size, uint64_t seed) {
  constexpr int rounds = 8;
  const auto half = std::bit_width(static_cast<uint64_t>(size)) / 2 + 1;
  const uint64_t mask = (uint64_t{1} << half) - 1;
  do {
    uint64_t left = index >> half;
    uint64_t right = index & mask;
    for (int round = 0; round < rounds; ++round) {
      left = std::exchange(right, left ^ (split_mix(split_mix(seed, round), right) & mask));
    }
    index = static_cast<int64_t>(left << half | right);
  } while (index >= size);
  return index;
}

}  // namespace ck
