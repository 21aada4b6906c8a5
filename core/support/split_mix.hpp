#pragma once

#include <cstdint>
#include <string_view>

namespace ck {

/// Output number `index` of the SplitMix64 generator that starts at `seed`.
constexpr uint64_t split_mix(uint64_t seed, uint64_t index) {
  uint64_t bits = seed + (index + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

/// A seed of its own for each name.
constexpr uint64_t seed_for(std::string_view name, uint64_t seed) {
  for (const unsigned char letter : name) seed = split_mix(seed, letter);
  return seed;
}

}  // namespace ck
