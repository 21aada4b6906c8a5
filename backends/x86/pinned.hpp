#pragma once

#include "isa.hpp"

namespace ck::x86 {

/// Pinned values are computed in the order in which they are written. Instructions of one kind side by side
/// share a Zen's pipes best.
[[gnu::always_inline]] inline auto pinned(auto value) {
  simd::pin(value);
  return value;
}

}  // namespace ck::x86
