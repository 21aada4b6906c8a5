#include "ops/builtin/norms/parts.hpp"

namespace ck::builtin::layernorm {
namespace {

OpCases cases() { return {.sizes = {rows(), depth('e')}, .attrs = eps_values()}; }

}  // namespace

OpSpec spec() {
  return {.name = "layernorm",
          .args = {or_bf16(in("input", "te")), or_bf16(out("out", "te")), in("gamma", "e"), in("beta", "e")},
          .attrs = {{.name = "eps"}},
          .loops = "t",
          .refine = refine_norm,
          .flops = [](const OpInstance& op) { return 8 * product(op, "te"); },
          .rows = RowUse::row_wise,
          .cases = cases,
          .gradient = norm_gradient};
}

}  // namespace ck::builtin::layernorm
