// Loops over arrays of any length. The body is written once and serves the tail too, so an element's
// bits never depend on where a call begins or ends.
#pragma once

#include "isa.hpp"

namespace ck::simd {

/// A whole vector at `offset` of each array.
struct WholeVector {
  static constexpr int count = lanes;
  int64_t offset;
  Vec load(const float* array) const { return simd::load(array + offset); }
  void store(float* array, Vec value) const { simd::store(array + offset, value); }
  static Vec keep(Vec value) { return value; }
};

/// The last `count` elements of each array.
struct PartVector {
  int64_t offset;
  int count;
  Vec load(const float* array) const { return load_first(array + offset, count); }
  void store(float* array, Vec value) const { store_first(array + offset, value, count); }
  /// Clears the lanes that are past the end.
  Vec keep(Vec value) const { return keep_first(value, count); }
};

[[gnu::always_inline]] inline void sweep(int64_t size, const auto& body) {
  int64_t offset = 0;
  for (; offset + lanes <= size; offset += lanes) body(WholeVector{offset});
  if (offset < size) body(PartVector{offset, static_cast<int>(size - offset)});
}

inline float sum_of_lanes(Vec value) {
  return reduce(value, [](Vec a, Vec b) { return a + b; });
}

inline float max_of_lanes(Vec value) {
  return reduce(value, [](Vec a, Vec b) { return max(a, b); });
}

}  // namespace ck::simd
