#pragma once

#include <cmath>

#include "simd/sweep.hpp"

namespace ck::simd {

/// What normalises one run of a norm's input.
template <bool Centred>
struct Moments {
  // The variance is taken about the mean, in a second pass: models have rows whose mean dwarfs it.
  Moments(const auto* x, int64_t size, float eps) {
    const auto count = static_cast<float>(size);
    if constexpr (Centred) {
      sweep(size, [&](auto at) { mean = mean + at.load(x); });
      mean = splat(sum_of_lanes(mean) / count);
    }
    Vec squares = splat(0);
    sweep(size, [&](auto at) { squares = fma(centred(at, x), centred(at, x), squares); });
    scale = splat(1 / std::sqrt(sum_of_lanes(squares) / count + eps));
  }

  Vec centred(auto at, const auto* x) const { return Centred ? at.keep(at.load(x) - mean) : at.load(x); }
  Vec unit(auto at, const auto* x) const { return centred(at, x) * scale; }

  Vec mean = splat(0);
  Vec scale;
};

}  // namespace ck::simd
