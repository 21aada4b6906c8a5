#include "ops/builtin/norms/parts.hpp"

namespace ck::builtin::layernorm_backward {
namespace {

OpCases cases() {
  return {.sizes = {batch({271}), depth('e')},
          .attrs = eps_values(),
          .steps = twice,
          .rules = {.stressed = CK_NORM_BACKWARD_INPUT}};
}

}  // namespace

OpSpec spec() {
  return {
      .name = "layernorm_backward",
      .args = {in("d_out", "te"), or_bf16(in("input", "te")), in("gamma", "e"), out("d_input", "te"),
               maybe(in("residual", "te")), maybe(updated("d_gamma", "e")), maybe(updated("d_beta", "e"))},
      .attrs = {{.name = "eps"}},
      .loops = "t",
      .refine = refine_norm,
      .flops = [](const OpInstance& op) { return 12 * product(op, "te"); },
      .state = StateKind::running,
      .cases = cases};
}

}  // namespace ck::builtin::layernorm_backward
