#include "ops/builtin/norms/parts.hpp"

namespace ck::builtin::rms_backward {
namespace {

Steps steps(CaseStep step) { return twice(with_rms_width(std::move(step))); }

OpCases cases() {
  FreeSize runs = norm_runs();
  runs.usual = 3;
  runs.others.push_back(1);
  return {.sizes = {batch({271}), runs, depth('g')},
          .attrs = eps_values(),
          .steps = steps,
          .rules = {.stressed = CK_NORM_BACKWARD_INPUT}};
}

}  // namespace

OpSpec spec() {
  return {.name = "rms_backward",
          .args = {in("d_out", "te"), in("input", "te"), maybe(in("gamma", "e")), out("d_input", "te"),
                   maybe(in("residual", "te")), maybe(updated("d_gamma", "e"))},
          .attrs = rms_attrs(),
          .loops = "t",
          .refine = refine_rms,
          .flops = [](const OpInstance& op) { return 12 * product(op, "te"); },
          .state = StateKind::running,
          .cases = cases};
}

}  // namespace ck::builtin::rms_backward
