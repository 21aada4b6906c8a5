#include "ops/builtin/parts.hpp"

namespace ck::builtin::columns {
namespace {

void refine(OpInstance& op) {
  const int64_t first = op.integer(CK_COLUMNS_FIRST);
  if (first < 0 || first + op.extents['n'] > op.extents['e'])
    fail("{} columns from {} on are not within input's {}", op.extents['n'], first, op.extents['e']);
}

// s: the columns after those that are taken.
Steps steps(CaseStep step) {
  step.sizes['e'] = std::get<int64_t>(step.attrs["first"]) + step.sizes['n'] + step.sizes['s'];
  return {step};
}

OpCases cases() {
  return {.sizes = {rows(), {.letter = 's', .usual = 3, .large = 256, .others = {0, 40}}, width('n', 256)},
          .attrs = {{"first", {int64_t{5}, int64_t{0}, int64_t{64}}}},
          .steps = steps};
}

}  // namespace

OpSpec spec() {
  return {.name = "columns",
          .args = {in("input", "te"), out("out", "tn")},
          .attrs = {{.name = "first", .type = AttrType::integer, .fallback = int64_t{0}}},
          .loops = "t",
          .refine = refine,
          .flops = no_flops,
          .bytes = [](const OpInstance& op) { return 8 * product(op, "tn"); },
          .rows = RowUse::row_wise,
          .cases = cases};
}

}  // namespace ck::builtin::columns
