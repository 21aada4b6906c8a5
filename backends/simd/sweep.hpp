// Loops over arrays of any length. The body is written once and serves the tail too, so an element's
// bits never depend on where a call begins or ends.
#pragma once

#include <utility>

#include <ckernel/backend.h>

#include "isa.hpp"

namespace ck::simd {

/// The element of a bf16 array. It is widened and narrowed in registers.
struct Bf16 {
  uint16_t bits;
};

/// Calls `body` with the data of an fp32 or bf16 tensor, as a pointer to its type.
void with_elements(const ck_tensor* tensor, const auto& body) {
  if (tensor->dtype == CK_BF16) return body(static_cast<Bf16*>(tensor->data));
  body(static_cast<float*>(tensor->data));
}

/// A whole vector at `offset` of each array.
struct WholeVector {
  static constexpr int count = lanes;
  int64_t offset;
  Vec load(const float* array) const { return simd::load(array + offset); }
  void store(float* array, Vec value) const { simd::store(array + offset, value); }
  Vec load(const Bf16* array) const { return load_bf16(&array[offset].bits, count); }
  void store(Bf16* array, Vec value) const { store_bf16(&array[offset].bits, value, count); }
  static Vec keep(Vec value) { return value; }
};

/// The last `count` elements of each array.
struct PartVector {
  int64_t offset;
  int count;
  Vec load(const float* array) const { return load_first(array + offset, count); }
  void store(float* array, Vec value) const { store_first(array + offset, value, count); }
  Vec load(const Bf16* array) const { return load_bf16(&array[offset].bits, count); }
  void store(Bf16* array, Vec value) const { store_bf16(&array[offset].bits, value, count); }
  /// Clears the lanes that are past the end.
  Vec keep(Vec value) const { return keep_first(value, count); }
};

[[gnu::always_inline]] inline void sweep(int64_t size, const auto& body) {
  int64_t offset = 0;
  for (; offset + lanes <= size; offset += lanes) body(WholeVector{offset});
  if (offset < size) body(PartVector{offset, static_cast<int>(size - offset)});
}

/// A loop that is certain to be unrolled, so that arrays indexed by it can live in registers.
template <int Count>
[[gnu::always_inline]] inline void unrolled(const auto& body) {
  [&]<int... Index>(std::integer_sequence<int, Index...>)
      __attribute__((always_inline)) { (body(Index), ...); }(std::make_integer_sequence<int, Count>());
}

/// to += factor * from
inline void add_multiple(float* to, float factor, const float* from, int64_t count) {
  sweep(count, [&](auto at) { at.store(to, fma(splat(factor), at.load(from), at.load(to))); });
}

/// Pinned values stay in their registers, and are computed in the order in which they are written.
[[gnu::always_inline]] inline auto pinned(auto value) {
  pin(value);
  return value;
}

inline Vec lane_numbers() {
  static constexpr float numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(numbers);
}

/// Starts to fetch an array into L2.
inline void prefetch(const float* values, int64_t count) {
  constexpr int64_t per_line = 64 / sizeof *values;
  for (int64_t i = 0; i < count; i += per_line) __builtin_prefetch(values + i, 0, 2);
}

inline float sum_of_lanes(Vec value) {
  return reduce(value, [](Vec a, Vec b) { return a + b; });
}

inline float max_of_lanes(Vec value) {
  return reduce(value, [](Vec a, Vec b) { return max(a, b); });
}

}  // namespace ck::simd
