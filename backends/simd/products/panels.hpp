// The panel layout of a matrix [n, k]: bands of `panel_width` rows, each stored transposed as
// [k, panel_width], so that a product reads it as one stream of whole vectors.
#pragma once

#include "simd/kernels.hpp"

namespace ck::simd {

inline constexpr int64_t panel_width = 2 * lanes;

constexpr int64_t element_bytes(ck_dtype dtype) { return dtype == CK_FP32 ? 4 : 2; }

/// Where a band's row lies in each line of its panel. bf16 interleaves the two vectors, as a shift
/// and a mask are then all that it takes to widen them.
constexpr int64_t place_in_line(ck_dtype dtype, int64_t row) {
  return dtype == CK_BF16 ? row % lanes * 2 + row / lanes : row;
}

/// The two vectors of one line of a panel.
template <ck_dtype Dtype>
void load_line(const std::byte* line, Vec& low, Vec& high) {
  if constexpr (Dtype == CK_FP32) {
    low = load(reinterpret_cast<const float*>(line));
    high = load(reinterpret_cast<const float*>(line) + lanes);
  } else if constexpr (Dtype == CK_FP16) {
    low = load_fp16(reinterpret_cast<const uint16_t*>(line));
    high = load_fp16(reinterpret_cast<const uint16_t*>(line) + lanes);
  } else {
    load_bf16_pairs(reinterpret_cast<const uint16_t*>(line), low, high);
  }
}

extern const ck_layout panel_layout;

}  // namespace ck::simd
