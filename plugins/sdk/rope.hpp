#pragma once

#include <cmath>

#include "sdk/kernel.hpp"

namespace ck::sdk {

/// All of the op rope_table. It runs once for a step and is bound by the sines, so backends share it.
inline void run_rope_table(const ck_call* call) {
  const auto* args = call->node->args;
  const auto* attrs = call->node->attrs;
  const int64_t count = columns(args[CK_ROPE_TABLE_COS]);
  const ck_attr* divisors = attrs[CK_ROPE_TABLE_DIVISORS];
  const auto magnitude = static_cast<float>(attrs[CK_ROPE_TABLE_MAGNITUDE]->real);
  for (int64_t i = 0; i < count; ++i) {
    const float exponent = static_cast<float>(i) / static_cast<float>(count);
    float frequency = 1 / std::pow(static_cast<float>(attrs[CK_ROPE_TABLE_THETA]->real), exponent);
    if (divisors->list_size != 0) frequency /= static_cast<float>(divisors->list[i]);
    for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
      const float angle =
          static_cast<float>(row<const int32_t>(args[CK_ROPE_TABLE_POSITIONS])[t]) * frequency;
      row(args[CK_ROPE_TABLE_COS], t)[i] = magnitude * std::cos(angle);
      row(args[CK_ROPE_TABLE_SIN], t)[i] = magnitude * std::sin(angle);
    }
  }
}

}  // namespace ck::sdk
