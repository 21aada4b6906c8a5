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
  const auto* lengths = row<const int32_t>(args[CK_ROPE_TABLE_LENGTHS]);
  for (int64_t i = 0; i < count; ++i) {
    const auto frequency_with = [&](int divisors) {
      return rope_frequency(*attrs[CK_ROPE_TABLE_THETA], *attrs[divisors], i, count);
    };
    const float usual = frequency_with(CK_ROPE_TABLE_DIVISORS);
    const float slow = lengths == nullptr ? usual : frequency_with(CK_ROPE_TABLE_LONG_DIVISORS);
    for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
      const bool is_long = lengths != nullptr && lengths[t] > attrs[CK_ROPE_TABLE_LONG_FROM]->integer;
      const float angle =
          static_cast<float>(row<const int32_t>(args[CK_ROPE_TABLE_POSITIONS])[t]) * (is_long ? slow : usual);
      row(args[CK_ROPE_TABLE_COS], t)[i] = magnitude * std::cos(angle);
      row(args[CK_ROPE_TABLE_SIN], t)[i] = magnitude * std::sin(angle);
    }
  }
}

/// The columns of each head of a rope node.
inline int64_t rope_head_dim(const ck_node* node) {
  const int64_t given = node->attrs[CK_ROPE_HEAD_DIM]->integer;
  return given == 0 ? 2 * columns(node->args[CK_ROPE_COS]) : given;
}

/// What a position_scale node multiplies row t by.
inline double position_factor(const ck_node* node, int64_t t) {
  const int64_t periods = row<const int32_t>(node->args[CK_POSITION_SCALE_POSITIONS])[t] /
                          node->attrs[CK_POSITION_SCALE_PERIOD]->integer;
  return 1 + node->attrs[CK_POSITION_SCALE_BETA]->real * std::log1p(static_cast<double>(periods));
}

}  // namespace ck::sdk
