#include "ops/builtin/norms/parts.hpp"

namespace ck::builtin::rmsnorm {
namespace {

Steps steps(CaseStep step) { return Steps{with_whole_runs(std::move(step))}; }

OpCases cases() {
  return {.sizes = {rows(), norm_runs(), depth('g')}, .attrs = eps_values(), .steps = steps};
}

}  // namespace

OpSpec spec() {
  return {.name = "rmsnorm",
          .args = {or_bf16(in("input", "te")), or_bf16(out("out", "te")), in("gamma", "g")},
          .attrs = {{.name = "eps"}},
          .loops = "t",
          .refine = refine_norm,
          .flops = [](const OpInstance& op) { return 4 * product(op, "te"); },
          .rows = RowUse::row_wise,
          .cases = cases,
          .gradient = norm_gradient};
}

}  // namespace ck::builtin::rmsnorm
