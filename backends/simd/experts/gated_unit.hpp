// What an expert makes of g and u, and its gradients.
#pragma once

#include <limits>

#include <ckernel/expert_ops.h>

#include "simd/math.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {

inline Vec limit_of_unit(const ck_node* node) {
  const double limit = node->attrs[CK_MOE_LIMIT]->real;
  return splat(limit > 0 ? static_cast<float>(limit) : std::numeric_limits<float>::infinity());
}

/// `hidden` may be `gate`.
inline void apply_gated_unit(const ck_node* node, const float* gate, const float* up, float* hidden,
                             int64_t count) {
  const Vec most = limit_of_unit(node);
  const auto apply = [&](auto unit) {
    sweep(count, [&](auto at) {
      at.store(hidden, unit(min(most, at.load(gate)), max(splat(0) - most, min(most, at.load(up)))));
    });
  };
  if (const double alpha = node->attrs[CK_MOE_ALPHA]->real; alpha != 0) {
    apply([steepness = splat(static_cast<float>(alpha))](Vec g, Vec u) {
      return times_sigmoid(g, g * steepness) * (u + splat(1));
    });
  } else {
    with_function(node->attrs[CK_MOE_ACTIVATION]->integer,
                  [&](auto activate) { apply([&](Vec g, Vec u) { return activate(g) * u; }); });
  }
}

/// Some columns of one choice. Each array is read, and then takes a result.
struct UnitBackward {
  /// From g and u to their gradients.
  float* gate;
  float* up;
  /// From the gradient that h would have at a weight of 1, to weight * h.
  float* hidden;
  int64_t count;
  float weight;
};

/// Returns these columns' part of the gradient of the weight.
inline float reverse_gated_unit(const ck_node* node, const UnitBackward& unit) {
  const Vec most = limit_of_unit(node);
  const Vec weight = splat(unit.weight);
  Vec d_weight = splat(0);
  const auto reverse = [&](auto tangent_at, Vec offset) {
    sweep(unit.count, [&](auto at) {
      const Vec g = at.load(unit.gate);
      const Vec u = at.load(unit.up);
      const Vec unweighted = at.load(unit.hidden);
      const auto [value, slope] = tangent_at(min(most, g));
      const Vec factor = max(splat(0) - most, min(most, u)) + offset;
      const Vec d_hidden = unweighted * weight;
      d_weight = fma(unweighted, value * factor, d_weight);
      at.store(unit.gate, if_less(most, g, splat(0), d_hidden * factor * slope));
      at.store(unit.up, if_less(most, max(splat(0) - u, u), splat(0), d_hidden * value));
      at.store(unit.hidden, value * factor * weight);
    });
  };
  if (const double alpha = node->attrs[CK_MOE_ALPHA]->real; alpha != 0) {
    const Vec steepness = splat(static_cast<float>(alpha));
    reverse([&](Vec g) { return sigmoid_tangent(g, g * steepness, steepness); }, splat(1));
  } else {
    with_tangent(node->attrs[CK_MOE_ACTIVATION]->integer,
                 [&](auto tangent_at) { reverse(tangent_at, splat(0)); });
  }
  return sum_of_lanes(d_weight);
}

}  // namespace ck::simd
