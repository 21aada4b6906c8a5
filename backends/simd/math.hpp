#pragma once

#include <numbers>

#include <ckernel/ops.h>

#include "isa.hpp"

namespace ck::simd {

/// The polynomial with these coefficients, the constant term first.
inline Vec polynomial(Vec x, float first, auto... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return fma(polynomial(x, rest...), x, splat(first));
  }
}

/// 2^x to a relative error of 2e-7. Exactly 1 at 0 and exactly 0 from -127 down; it stops rising at 2^127.
inline Vec exp2(Vec x) {
  x = min(splat(127), max(splat(-127), x));
  const Vec whole = round(x);
  // A minimax fit of 2^f for f from -1/2 to 1/2, with its constant term held at 1.
  return power_of_two(whole) * polynomial(x - whole, 1.0F, 0.693146978F, 0.240222421F, 0.0555073374F,
                                          0.00967151281F, 0.00132647272F);
}

inline constexpr float log2_e = std::numbers::log2e_v<float>;

/// x * sigmoid(y)
inline Vec times_sigmoid(Vec x, Vec y) { return x / (splat(1) + exp2(y * splat(-log2_e))); }

inline Vec silu(Vec x) { return times_sigmoid(x, x); }

/// (1 + tanh(u)) / 2 is sigmoid(2u).
inline Vec gelu_tanh(Vec x) {
  constexpr float twice_root = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return times_sigmoid(x, x * polynomial(x * x, twice_root, twice_root * 0.044715F));
}

/// The normal distribution's tail by Abramowitz and Stegun 7.1.26, which is within 7.5e-8.
inline Vec gelu(Vec x) {
  const Vec magnitude = max(splat(0) - x, x);
  const Vec t = splat(1) / polynomial(magnitude, 1.0F, 0.3275911F / std::numbers::sqrt2_v<float>);
  const Vec tail = splat(0.5F) * t * exp2(x * x * splat(-log2_e / 2)) *
                   polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F);
  return x * if_less(x, splat(0), tail, splat(1) - tail);
}

/// Calls `body` with the CK_FUNCTION choice as a callable, so that the choice stays out of its loops.
[[gnu::always_inline]] inline void with_function(int64_t function, const auto& body) {
  switch (function) {
    case CK_FUNCTION_SILU:
      return body([](Vec x) { return silu(x); });
    case CK_FUNCTION_GELU:
      return body([](Vec x) { return gelu(x); });
    case CK_FUNCTION_GELU_TANH:
      return body([](Vec x) { return gelu_tanh(x); });
    case CK_FUNCTION_RELU:
      return body([](Vec x) { return max(splat(0), x); });
    default:
      return body([](Vec x) { return x; });
  }
}

}  // namespace ck::simd
