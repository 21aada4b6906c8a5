#include "ops/builtin/recurrent/packed.hpp"

namespace ck::builtin::packed_conv_backward {
namespace {

OpCases cases() {
  OpCases backward = packed_conv_cases();
  backward.steps = [](CaseStep step) { return twice(with_sequences(std::move(step))); };
  backward.rules.takes_nan = false;
  backward.large_optionals = {CK_CONV_BACKWARD_D_WEIGHT};
  return backward;
}

}  // namespace

OpSpec spec() {
  return {
      .name = "packed_conv_backward",
      .args = packed_args(in("d_out", "tc"), conv_args(),
                          {out("d_input", "tc"), maybe(out("d_before", "tc")), maybe(out("d_after", "tc")),
                           maybe(updated("d_weight", "ck")), maybe(updated("d_bias", "c"))}),
      .attrs = conv_attrs(),
      .loops = "c",
      .refine = refine_conv,
      .flops = [](const OpInstance& op) { return 6 * product(op, "tck"); },
      .state = StateKind::running,
      .cases = cases};
}

}  // namespace ck::builtin::packed_conv_backward
