#include "ops/builtin/recurrent/packed.hpp"

namespace ck::builtin::packed_conv {
namespace {

void gradient(Differentiation& d) {
  const auto term = [&](size_t arg) { return d.wants(arg) ? d.new_term(arg) : ""; };
  emit_backward(d, {{"d_input", d.new_term(CK_RECURRENT_INPUT)},
                    {"d_before", term(CK_PACKED_CONV_BEFORE)},
                    {"d_after", term(CK_PACKED_CONV_AFTER)},
                    {"d_weight", d.running_sum(CK_PACKED_CONV_WEIGHT)},
                    {"d_bias", d.running_sum(CK_PACKED_CONV_BIAS)}});
}

}  // namespace

OpSpec spec() {
  return {.name = "packed_conv",
          .args = packed_args(out("out", "tc"), conv_args()),
          .attrs = conv_attrs(),
          .loops = "tc",
          .refine = refine_conv,
          .flops = [](const OpInstance& op) { return 2 * product(op, "tck"); },
          .cases = packed_conv_cases,
          .gradient = gradient};
}

}  // namespace ck::builtin::packed_conv
