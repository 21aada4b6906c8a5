#include "ops/builtin/recurrent/parts.hpp"

namespace ck::builtin::causal_conv {
namespace {

void refine(OpInstance& op) {
  const int64_t dilation = op.integer(CK_CONV_DILATION);
  if (dilation < 1) fail("dilation must be at least 1");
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
                    {.letter = 'k', .usual = 4, .large = 4, .others = {1, 2, 3, 5}}},
          .attrs = {{"activation", {std::string("silu")}}},
          .steps = steps};
}

}  // namespace

OpSpec spec() {
  return {.name = "causal_conv",
          .args = recurrent_args("tc", "npc",
                                 {in("weight", "ck"), maybe(in("bias", "c")), maybe(in("before", "tc")),
                                  maybe(in("after", "tc"))}),
          .attrs =
              {function("activation", std::string("none")),
               {.name = "dilation", .type = AttrType::integer, .fallback = int64_t{1}, .sample = int64_t{3}}},
          .loops = "c",
          .refine = refine,
          .flops = [](const OpInstance& op) { return 2 * product(op, "tck"); },
          .bytes = recurrent_bytes,
          .state = StateKind::by_sequence,
          .cases = cases};
}

}  // namespace ck::builtin::causal_conv
