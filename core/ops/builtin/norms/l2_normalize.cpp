#include "ops/builtin/norms/parts.hpp"

namespace ck::builtin::l2_normalize {
namespace {

OpCases cases() { return {.sizes = {rows(), depth('e')}, .attrs = eps_values()}; }

}  // namespace

OpSpec spec() {
  return {.name = "l2_normalize",
          .args = {in("input", "te"), out("out", "te")},
          .attrs = {{.name = "eps", .fallback = 1e-12}},
          .loops = "t",
          .refine = refine_norm,
          .flops = [](const OpInstance& op) { return 3 * product(op, "te"); },
          .rows = RowUse::row_wise,
          .cases = cases};
}

}  // namespace ck::builtin::l2_normalize
