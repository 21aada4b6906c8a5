#include "ops/builtin/norms/parts.hpp"

namespace ck::builtin::rms {
namespace {

// g: the columns of a run.
void refine(OpInstance& op) {
  const int64_t run = op.integer(CK_RMS_WIDTH);
  if (run < 0 || (run > 0 && op.extents['e'] % run != 0))
    fail("a width of {} does not divide {} columns", run, op.extents['e']);
  op.extents['g'] = run == 0 ? op.extents['e'] : run;
  refine_norm(op);
}

Steps steps(CaseStep step) {
  step.attrs["width"] = step.sizes['h'] == 1 ? 0 : step.sizes['g'];
  return {with_whole_runs(std::move(step))};
}

OpCases cases() {
  return {.sizes = {rows(), norm_runs(), depth('g')}, .attrs = eps_values(), .steps = steps};
}

}  // namespace

OpSpec spec() {
  return {.name = "rms",
          .args = {in("input", "te"), out("out", "te")},
          .attrs = {{.name = "eps"}, {.name = "width", .type = AttrType::integer, .fallback = int64_t{0}}},
          .loops = "t",
          .refine = refine,
          .flops = [](const OpInstance& op) { return 3 * product(op, "te"); },
          .rows = RowUse::row_wise,
          .cases = cases};
}

}  // namespace ck::builtin::rms
