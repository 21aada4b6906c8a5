#include "ops/builtin/norms/parts.hpp"
#include "ops/builtin/streams/parts.hpp"

namespace ck::builtin::stream_norm {
namespace {

void refine(OpInstance& op) {
  op.extents['d'] = op.integer(CK_STREAM_NORM_WIDTH);
  refine_streams(op);
  if (op.real(CK_STREAM_NORM_EPS) < 0) fail("eps is negative");
}

Steps steps(CaseStep step) {
  step.attrs["width"] = step.sizes['d'];
  return whole_streams(std::move(step));
}

OpCases cases() { return {.sizes = stream_cases().sizes, .attrs = eps_values(), .steps = steps}; }

}  // namespace

OpSpec spec() {
  return {.name = "stream_norm",
          .args = {in("input", "te"), out("out", "te"), in("gamma", "e")},
          .attrs = {{.name = "eps"}, {.name = "width", .type = AttrType::integer}},
          .loops = "t",
          .refine = refine,
          .flops = [](const OpInstance& op) { return 4 * product(op, "te"); },
          .rows = RowUse::row_wise,
          .cases = cases,
          .gradient = [](Differentiation& d) { emit_norm_backward(d, "rms_backward"); }};
}

}  // namespace ck::builtin::stream_norm
