// What the ops of <ckernel/recurrent_ops.h> share. n: the slots of the state.
#pragma once

#include <algorithm>

#include <ckernel/recurrent_ops.h>

#include "ops/builtin/parts.hpp"

namespace ck::builtin {

/// The arguments that they all begin with, and then the op's own.
inline std::vector<ArgSpec> recurrent_args(const char* out_axes, const char* state_axes,
                                           const std::vector<ArgSpec>& own) {
  std::vector<ArgSpec> args{in("input", "tc"), indices("positions", 0), out("out", out_axes),
                            updated("state", state_axes), maybe(indices("sequences", 'n'))};
  args.insert(args.end(), own.begin(), own.end());
  return args;
}

/// A step reads and writes only the slots of its rows.
inline double recurrent_bytes(const OpInstance& op) {
  double total = 0;
  for (const auto& operand : op.operands) total += operand ? static_cast<double>(operand->bytes()) : 0;
  const auto state = static_cast<double>(op.operands[CK_RECURRENT_STATE]->bytes());
  return total - state + 2 * state * std::min(1.0, product(op, "t") / product(op, "n"));
}

inline FreeSize slot_count() { return {.letter = 'n', .usual = 3, .large = 1, .others = {1, 2, 7}}; }
/// The first sequence's earlier tokens. The others have fewer, and the last of several has none.
inline FreeSize earlier_rows() { return {.letter = 'm', .usual = 5, .large = 4, .others = {0, 1, 2, 70}}; }

/// Spoils every slot, gives the sequences a past, and deals the rows among them. A last step takes
/// them in another order, and starts one anew in the midst of its rows.
inline Steps carry_over_steps(const CaseStep& chosen) {
  const int64_t count = chosen.sizes.at('n');
  std::vector<int32_t> lengths(count);
  const auto add_rows = [&](CaseStep& step, int64_t slot, int64_t added) {
    for (int64_t i = 0; i < added; ++i) {
      step.indices.push_back(lengths[slot]++);
      step.other_indices["sequences"].push_back(static_cast<int32_t>(slot));
    }
    step.sizes['t'] = std::ssize(step.indices);
  };
  Steps steps(4, chosen);
  steps[0].spoils = steps[0].prepares = steps[1].prepares = true;
  for (int64_t i = 0; i < count; ++i) {
    add_rows(steps[0], i, 1);
    lengths[i] = 0;
    add_rows(steps[1], i,
             chosen.sizes.at('m') * std::max<int64_t>(count - 1 - i, count == 1) /
                 std::max<int64_t>(count - 1, 1));
    add_rows(steps[2], i, (chosen.sizes.at('t') + count - 1 - i) / count);
  }
  for (int64_t i = count; i-- > 0;) add_rows(steps[3], i, 1);
  lengths[0] = 0;
  add_rows(steps[3], 0, 2);
  std::erase_if(steps, [](const CaseStep& step) { return step.indices.empty(); });
  return steps;
}

// The convolution. k: taps.

inline std::vector<ArgSpec> conv_args() {
  return {in("weight", "ck"), maybe(in("bias", "c")), maybe(in("before", "tc")), maybe(in("after", "tc"))};
}

inline std::vector<AttrSpec> conv_attrs() {
  return {function("activation", std::string("none")),
          {.name = "dilation", .type = AttrType::integer, .fallback = int64_t{1}, .sample = int64_t{3}}};
}

inline void refine_conv(OpInstance& op) {
  if (op.integer(CK_CONV_DILATION) < 1) fail("dilation must be at least 1");
}

inline FreeSize conv_taps() { return {.letter = 'k', .usual = 4, .large = 4, .others = {1, 2, 3, 5, 7}}; }

// The scans. h: heads. d, e: the rows and columns of a head's state. g: the pairs of vectors of d that
// the heads share.

inline std::vector<ArgSpec> scan_gates(const ArgSpec& own) {
  return {in("dt", "th"), in("dt_bias", "h"), in("rate", "h"), own};
}

inline std::vector<ArgSpec> scan_args(const ArgSpec& own) {
  return recurrent_args("tw", "nhde", scan_gates(own));
}

inline std::vector<AttrSpec> delta_attrs() {
  return {{.name = "key_order",
           .type = AttrType::choice,
           .fallback = std::string("grouped"),
           .choices = {"grouped", "tiled"}},
          {.name = "eps", .fallback = 1e-6, .sample = 0.5}};
}

inline void refine_delta(OpInstance& op) {
  if (!(op.real(CK_DELTA_EPS) > 0)) fail("eps must be above 0");
}

inline std::vector<AttrSpec> mamba2_attrs() {
  return {{.name = "min_step", .fallback = 0.0, .sample = 0.25},
          {.name = "max_step", .fallback = 0.0, .sample = 1.25}};
}

inline void refine_mamba2(OpInstance& op) {
  if (op.real(CK_MAMBA2_MIN_STEP) < 0 || op.real(CK_MAMBA2_MAX_STEP) < 0)
    fail("min_step and max_step must be at least 0");
}

inline void refine_scan(OpInstance& op) {
  auto& size = op.extents;
  if (size['w'] != size['h'] * size['e'])
    fail("the output has {} columns, but the state has {} heads of {}", size['w'], size['h'], size['e']);
  const int64_t shared = size['c'] - size['w'];
  if (shared <= 0 || shared % (2 * size['d']) != 0) {
    fail("the input has {} columns, which are not the output's {} and pairs of runs of {}", size['c'],
         size['w'], size['d']);
  }
  size['g'] = shared / (2 * size['d']);
  if (size['h'] % size['g'] != 0) fail("{} heads are not {} equal groups", size['h'], size['g']);
}

// r: the heads of a group.
inline void size_scan(Sizes& size) {
  size['h'] = size['g'] * size['r'];
  size['w'] = size['h'] * size['e'];
  size['c'] = size['w'] + 2 * size['g'] * size['d'];
}

inline Steps scan_steps(CaseStep step) {
  size_scan(step.sizes);
  return carry_over_steps(step);
}

inline OpCases scan_cases(int64_t large_groups, int64_t large_group, int64_t large_head) {
  return {.sizes = {batch({130}),
                    slot_count(),
                    earlier_rows(),
                    {.letter = 'g', .usual = 2, .large = large_groups, .others = {1, 3}},
                    {.letter = 'r', .usual = 2, .large = large_group, .others = {1, 3}},
                    {.letter = 'e', .usual = 19, .large = large_head, .others = {1, 8, 16, 32, 33, 64, 128}},
                    {.letter = 'd', .usual = 9, .large = 128, .others = {1, 2, 16, 17, 128}}},
          .steps = scan_steps,
          .corners = {{.sizes = {{'t', 70}, {'n', 1}, {'g', 1}, {'e', 128}, {'d', 128}}}},
          .rules = {.stressed = CK_SCAN_DT, .negative = CK_SCAN_RATE}};
}

}  // namespace ck::builtin
