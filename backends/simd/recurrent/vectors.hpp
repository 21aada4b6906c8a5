// Arithmetic on the keys, queries and values of the scans.
#pragma once

#include <cmath>

#include "simd/sweep.hpp"

namespace ck::simd {

inline float inner_product(const float* a, const float* b, int64_t count) {
  Vec sums = splat(0);
  sweep(count, [&](auto at) { sums = fma(at.load(a), at.load(b), sums); });
  return sum_of_lanes(sums);
}

inline float inverse_length(const float* vector, int64_t count, double eps) {
  return 1 / std::sqrt(inner_product(vector, vector, count) + static_cast<float>(eps));
}

inline void set_multiple(float* to, float factor, const float* from, int64_t count) {
  sweep(count, [&](auto at) { at.store(to, splat(factor) * at.load(from)); });
}

}  // namespace ck::simd
