#include "ops/builtin/parts.hpp"

namespace ck::builtin::last_rows {
namespace {

void refine(OpInstance& op) {
  if (op.extents['r'] > op.extents['t']) fail("out has more rows than input");
}

// s: rows that are left out.
Steps steps(CaseStep step) {
  step.sizes['t'] = step.sizes['r'] + step.sizes['s'];
  return {step};
}

OpCases cases() {
  return {.sizes = {rows('r'), {.letter = 's', .usual = 3, .large = 0, .others = {0, 40}}, width('e', 576)},
          .steps = steps};
}

void gradient(Differentiation& d) {
  if (d.op().extents.at('r') != d.op().extents.at('t')) fail("there is no gradient unless it keeps all rows");
  d.add_term(CK_LAST_ROWS_INPUT, d.gradient(CK_LAST_ROWS_OUT));
}

}  // namespace

OpSpec spec() {
  return {.name = "last_rows",
          .args = {in("input", "te"), out("out", "re")},
          .loops = "r",
          .refine = refine,
          .flops = no_flops,
          .bytes = [](const OpInstance& op) { return 8 * product(op, "re"); },
          .rows = RowUse::last_only,
          .cases = cases,
          .gradient = gradient};
}

}  // namespace ck::builtin::last_rows
