#include "ops/builtin/elementwise/groups.hpp"

namespace ck::builtin::dot_groups {

OpSpec spec() {
  return {.name = "dot_groups",
          .args = {in("a", "te"), in("b", "te"), out("out", "tg")},
          .loops = "t",
          .refine = refine_groups,
          .flops = [](const OpInstance& op) { return 2 * product(op, "te"); },
          .rows = RowUse::row_wise,
          .cases = group_cases};
}

}  // namespace ck::builtin::dot_groups
