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

inline Vec sigmoid(Vec x) { return times_sigmoid(splat(1), x); }

inline Vec silu(Vec x) { return times_sigmoid(x, x); }

// (1 + tanh(u)) / 2 is sigmoid(2u), and 2u is x times a polynomial in x^2 with these coefficients.
inline constexpr float gelu_linear = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
inline constexpr float gelu_cubic = gelu_linear * 0.044715F;

inline Vec gelu_tanh(Vec x) { return times_sigmoid(x, x * polynomial(x * x, gelu_linear, gelu_cubic)); }

/// Near 0 the quotient would lose its relative precision, so there it is the Taylor series.
inline Vec hyperbolic_tangent(Vec x) {
  const Vec odds = exp2(min(splat(64), x * splat(2 * log2_e)));
  const Vec series = x * polynomial(x * x, 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835);
  return if_less(x * x, splat(1.0F / 16), series, (odds - splat(1)) / (odds + splat(1)));
}

inline Vec bell(Vec x) { return exp2(x * x * splat(-log2_e / 2)); }

/// The normal distribution function by Abramowitz and Stegun 7.1.26, which is within 7.5e-8.
inline Vec normal_below(Vec x) {
  const Vec magnitude = max(splat(0) - x, x);
  const Vec t = splat(1) / polynomial(magnitude, 1.0F, 0.3275911F / std::numbers::sqrt2_v<float>);
  const Vec tail = splat(0.5F) * t * bell(x) *
                   polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F);
  return if_less(x, splat(0), tail, splat(1) - tail);
}

inline Vec gelu(Vec x) { return x * normal_below(x); }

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
    case CK_FUNCTION_SIGMOID:
      return body([](Vec x) { return sigmoid(x); });
    default:
      return body([](Vec x) { return x; });
  }
}

struct Tangent {
  Vec value;
  Vec slope;
};

/// Of x * sigmoid(y), where y has the slope `y_slope`.
inline Tangent sigmoid_tangent(Vec x, Vec y, Vec y_slope) {
  const Vec odds = exp2(y * splat(-log2_e));
  const Vec share = splat(1) / (splat(1) + odds);
  return {x * share, fma(x * share * y_slope, odds * share, share)};
}

/// As with_function, but the callable gives the slope too.
[[gnu::always_inline]] inline void with_tangent(int64_t function, const auto& body) {
  switch (function) {
    case CK_FUNCTION_SILU:
      return body([](Vec x) { return sigmoid_tangent(x, x, splat(1)); });
    case CK_FUNCTION_GELU:
      return body([](Vec x) {
        const Vec density = bell(x) * splat(std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>);
        return Tangent{gelu(x), fma(x, density, normal_below(x))};
      });
    case CK_FUNCTION_GELU_TANH:
      return body([](Vec x) {
        return sigmoid_tangent(x, x * polynomial(x * x, gelu_linear, gelu_cubic),
                               polynomial(x * x, gelu_linear, 3 * gelu_cubic));
      });
    case CK_FUNCTION_RELU:
      return body([](Vec x) { return Tangent{max(splat(0), x), if_less(splat(0), x, splat(1), splat(0))}; });
    case CK_FUNCTION_SIGMOID:
      return body([](Vec x) { return Tangent{sigmoid(x), sigmoid(x) * sigmoid(splat(0) - x)}; });
    default:
      return body([](Vec x) { return Tangent{x, splat(1)}; });
  }
}

}  // namespace ck::simd
