#pragma once

#include "sdk/dropout.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {

/// Mask::at for `first` in lane 0, and for `Step` more in each next lane.
template <int Step>
Vec mask_from(const sdk::Mask& mask, int64_t first) {
  static constexpr int8_t places[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const Words counts = static_cast<uint32_t>(first) + load_bytes(places) * static_cast<uint32_t>(Step);
  return if_less(to_floats(sdk::draw(mask.key, counts) >> 8), splat(mask.least_kept), splat(0),
                 splat(mask.factor));
}

}  // namespace ck::simd
