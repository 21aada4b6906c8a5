#include "ops/builtin/recurrent/parts.hpp"

namespace ck::builtin::causal_conv {
namespace {

void refine(OpInstance& op) {
  refine_conv(op);
  const int64_t dilation = op.integer(CK_CONV_DILATION);
  if (op.extents['k'] - 1 > op.extents['p'] / dilation) {
    fail("the state keeps {} rows, which are too few for {} taps with a dilation of {}", op.extents['p'],
         op.extents['k'], dilation);
  }
}

// x: rows that the state keeps beyond need.
Steps steps(CaseStep step) {
  const int64_t reach = (step.sizes['k'] - 1) * std::get<int64_t>(step.attrs["dilation"]);
  step.sizes['p'] = std::max<int64_t>(1, reach + step.sizes['x']);
  return carry_over_steps(step);
}

OpCases cases() {
  return {.sizes = {rows(),
                    slot_count(),
                    earlier_rows(),
                    width('c', 8192),
                    {.letter = 'x', .usual = 0, .large = 0, .others = {2}},
                    conv_taps()},
          .attrs = {{"activation", {std::string("silu")}}},
          .steps = steps};
}

}  // namespace

OpSpec spec() {
  return {.name = "causal_conv",
          .args = recurrent_args("tc", "npc", conv_args()),
          .attrs = conv_attrs(),
          .loops = "c",
          .refine = refine,
          .flops = [](const OpInstance& op) { return 2 * product(op, "tck"); },
          .bytes = recurrent_bytes,
          .state = StateKind::by_sequence,
          .cases = cases,
          .training = {.stateless_op = "packed_conv"}};
}

}  // namespace ck::builtin::causal_conv
