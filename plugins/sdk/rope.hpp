#pragma once

#include <cmath>

#include "sdk/kernel.hpp"

namespace ck::sdk {

/// Frequency i of the `count` that a rope_table with these attributes has.
inline float rope_frequency(const ck_attr& theta, const ck_attr& divisors, int64_t i, int64_t count) {
  const float exponent = static_cast<float>(i) / static_cast<float>(count);
  const float frequency = 1 / std::pow(static_cast<float>(theta.real), exponent);
  return divisors.list_size == 0 ? frequency : frequency / static_cast<float>(divisors.list[i]);
}

/// All of the op rope_table. It runs once for a step and is bound by the sines, so backends share it.
inline void run_rope_table(const ck_call* call) {
  const auto* args = call->node->args;
  const auto* attrs = call->node->attrs;
  const int64_t count = columns(args[CK_ROPE_TABLE_COS]);
  const auto magnitude = static_cast<float>(attrs[CK_ROPE_TABLE_MAGNITUDE]->real);
  for (int64_t i = 0; i < count; ++i) {
    const float frequency =
        rope_frequency(*attrs[CK_ROPE_TABLE_THETA], *attrs[CK_ROPE_TABLE_DIVISORS], i, count);
    for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
      const float angle =
          static_cast<float>(row<const int32_t>(args[CK_ROPE_TABLE_POSITIONS])[t]) * frequency;
      row(args[CK_ROPE_TABLE_COS], t)[i] = magnitude * std::cos(angle);
      row(args[CK_ROPE_TABLE_SIN], t)[i] = magnitude * std::sin(angle);
    }
  }
}

}  // namespace ck::sdk
