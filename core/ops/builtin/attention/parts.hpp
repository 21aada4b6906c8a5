// What attention with caches and attention without share.
#pragma once

#include <algorithm>
#include <array>

#include "ops/builtin/dropout_parts.hpp"
#include "support/arithmetic.hpp"

namespace ck::builtin {

inline std::vector<AttrSpec> attention_attrs() {
  return {{.name = "head_dim", .type = AttrType::integer},
          {.name = "scale", .fallback = 0.0},
          {.name = "window", .type = AttrType::integer, .fallback = int64_t{0}}};
}

inline ArgSpec sinks() { return maybe(in("sinks", "z")); }

/// For q[t,w] and k[t,u]. Sets the query heads, h.
inline void refine_heads(OpInstance& op) {
  const int64_t head_dim = op.integer(CK_ATTENTION_HEAD_DIM);
  const int64_t kv_width = op.extents['u'];
  if (head_dim <= 0 || kv_width % head_dim != 0)
    fail("k's {} columns are not whole heads of {}", kv_width, head_dim);
  if (op.extents['w'] % kv_width != 0)
    fail("q's {} columns are not a multiple of k's {}", op.extents['w'], kv_width);
  if (op.integer(CK_ATTENTION_WINDOW) < 0) fail("window is negative");
  op.extents['h'] = op.extents['w'] / head_dim;
  if (op.extents.contains('z') && op.extents['z'] != op.extents['h'])
    fail("there are {} sinks for {} heads", op.extents['z'], op.extents['h']);
}

inline void refine_cacheless(OpInstance& op, size_t keys) {
  refine_heads(op);
  check_dropout_rate(op.real(CK_PACKED_RATE));
  if (op.real(CK_PACKED_RATE) != 0 && !op.operands[keys]) fail("a rate above 0 needs 'keys'");
}

inline FreeSize query_heads() { return {.letter = 'h', .usual = 4, .large = 9, .others = {1, 7, 18}}; }
inline FreeSize kv_heads() { return {.letter = 'g', .usual = 2, .large = 3, .others = {1, 3}}; }

/// Gives q and k the columns of those heads, of d elements each, and each query head a sink.
inline void size_heads(CaseStep& step) {
  Sizes& size = step.sizes;
  size['u'] = size['g'] * size['d'];
  size['z'] = round_up(size['h'], size['g']);
  size['w'] = size['z'] * size['d'];
  step.attrs["head_dim"] = size['d'];
}

/// Where sequences start is data, so the cost is that of sequences of a usual length.
inline double visible_rows(const OpInstance& op) {
  constexpr double usual_length = 512;
  const auto window = static_cast<double>(op.integer(CK_ATTENTION_WINDOW));
  const double causal = (std::min(product(op, "t"), usual_length) + 1) / 2;
  return window == 0 ? causal : std::min(causal, window);
}

/// s: the longest sequence, or 0 for only one. p: added to the first position, and to all that are not 0.
inline Steps cacheless_steps(CaseStep step) {
  Sizes& size = step.sizes;
  size_heads(step);

  const int64_t longest = size['s'] == 0 ? size['t'] : size['s'];
  const std::array<int64_t, 6> lengths{longest, 1, longest / 2 + 1, 1, 1, longest / 3 + 1};
  for (size_t sequence = 0; std::ssize(step.indices) < size['t']; ++sequence) {
    for (int64_t i = 0; i < lengths[sequence % lengths.size()]; ++i) {
      step.indices.push_back(static_cast<int32_t>(i == 0 && sequence > 0 ? 0 : i + size['p']));
    }
  }
  step.indices.resize(size['t']);
  for (int64_t t = 0; t < size['t']; ++t)
    step.other_indices["keys"].push_back(static_cast<int32_t>(t * 7919));
  return {std::move(step)};
}

inline OpCases cacheless_cases() {
  const auto window = [](int64_t length) { return ByName<Value>{{"window", length}}; };
  return {.sizes =
              {batch({130}),
               {.letter = 's', .usual = 13, .large = 256, .others = {0, 1, 2, 4, 16, 31, 32, 33}},
               {.letter = 'p', .usual = 0, .large = 0, .others = {5}},
               query_heads(),
               kv_heads(),
               {.letter = 'd', .usual = 20, .large = 64, .others = {1, 7, 16, 31, 32, 33, 64, 80, 128, 256}}},
          .attrs = {{"window", {int64_t{0}, int64_t{1}, int64_t{5}, int64_t{16}}},
                    {"scale", {0.0, 0.3}},
                    {"rate", {0.0, 0.4}}},
          .steps = cacheless_steps,
          .corners = {{.sizes = {{'t', 430}, {'s', 261}}, .attrs = window(0)},
                      {.sizes = {{'t', 300}, {'s', 0}, {'h', 2}, {'g', 1}, {'d', 64}}, .attrs = window(130)},
                      {.sizes = {{'t', 270}, {'s', 129}, {'h', 3}, {'g', 1}, {'d', 33}, {'p', 5}}},
                      {.sizes = {{'t', 260}, {'s', 128}, {'h', 2}, {'d', 32}}, .attrs = window(64)},
                      {.sizes = {{'t', 300}, {'s', 261}, {'h', 2}, {'d', 8}},
                       .attrs = {{"window", int64_t{140}}, {"rate", 0.4}}},
                      {.sizes = {{'t', 530}, {'s', 0}, {'h', 2}, {'g', 1}, {'d', 8}}, .attrs = window(0)}}};
}

}  // namespace ck::builtin
