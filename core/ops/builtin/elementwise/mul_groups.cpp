#include "ops/builtin/parts.hpp"

namespace ck::builtin::mul_groups {
namespace {

void refine(OpInstance& op) {
  if (op.extents['e'] % op.extents['g'] != 0)
    fail("b's {} columns do not divide a's {}", op.extents['g'], op.extents['e']);
}

// n: the columns of a group.
Steps steps(CaseStep step) {
  step.sizes['e'] = step.sizes['g'] * step.sizes['n'];
  return {step};
}

OpCases cases() {
  return {.sizes = {rows(), {.letter = 'g', .usual = 3, .large = 9, .others = {1, 8}}, width('n', 64)},
          .steps = steps};
}

}  // namespace

OpSpec spec() {
  return {.name = "mul_groups",
          .args = {in("a", "te"), in("b", "tg"), out("out", "te")},
          .loops = "t",
          .refine = refine,
          .rows = RowUse::row_wise,
          .cases = cases};
}

}  // namespace ck::builtin::mul_groups
