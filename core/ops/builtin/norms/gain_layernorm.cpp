#include "ops/builtin/norms/parts.hpp"

namespace ck::builtin::gain_layernorm {
namespace {

OpCases cases() { return {.sizes = {rows(), depth('e')}, .attrs = eps_values()}; }

}  // namespace

OpSpec spec() {
  return {.name = "gain_layernorm",
          .args = {in("input", "te"), out("out", "te"), in("gamma", "e")},
          .attrs = {{.name = "eps"}},
          .loops = "t",
          .refine = refine_norm,
          .flops = [](const OpInstance& op) { return 7 * product(op, "te"); },
          .rows = RowUse::row_wise,
          .cases = cases};
}

}  // namespace ck::builtin::gain_layernorm
