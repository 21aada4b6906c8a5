#include "ops/builtin/norms/parts.hpp"

namespace ck::builtin::rmsnorm_backward {
namespace {

Steps steps(CaseStep step) { return twice(with_whole_runs(std::move(step))); }

OpCases cases() {
  return {.sizes = {batch({271}), norm_runs(), depth('g')},
          .attrs = eps_values(),
          .steps = steps,
          .rules = {.stressed = CK_NORM_BACKWARD_INPUT}};
}

}  // namespace

OpSpec spec() {
  return {.name = "rmsnorm_backward",
          .args = {in("d_out", "te"), or_bf16(in("input", "te")), in("gamma", "g"), out("d_input", "te"),
                   maybe(in("residual", "te")), maybe(updated("d_gamma", "g"))},
          .attrs = {{.name = "eps"}},
          .loops = "t",
          .refine = refine_norm,
          .flops = [](const OpInstance& op) { return 12 * product(op, "te"); },
          .state = StateKind::running,
          .cases = cases};
}

}  // namespace ck::builtin::rmsnorm_backward
