#include "ops/builtin/norms/parts.hpp"

namespace ck::builtin::rms {
namespace {

Steps steps(CaseStep step) { return {with_rms_width(std::move(step))}; }

OpCases cases() {
  return {.sizes = {rows(), norm_runs(), depth('g')}, .attrs = eps_values(), .steps = steps};
}

}  // namespace

OpSpec spec() {
  return {.name = "rms",
          .args = {in("input", "te"), out("out", "te")},
          .attrs = rms_attrs(),
          .loops = "t",
          .refine = refine_rms,
          .flops = [](const OpInstance& op) { return 3 * product(op, "te"); },
          .rows = RowUse::row_wise,
          .cases = cases,
          .gradient = norm_gradient};
}

}  // namespace ck::builtin::rms
