#include "ops/builtin/recurrent/parts.hpp"

namespace ck::builtin::mamba2_scan {
namespace {

void refine(OpInstance& op) {
  refine_scan(op);
  if (op.real(CK_MAMBA2_MIN_STEP) < 0 || op.real(CK_MAMBA2_MAX_STEP) < 0)
    fail("min_step and max_step must be at least 0");
}

}  // namespace

OpSpec spec() {
  return {.name = "mamba2_scan",
          .args = scan_args(in("skip", "h")),
          .attrs = {{.name = "min_step", .fallback = 0.0, .sample = 0.25},
                    {.name = "max_step", .fallback = 0.0, .sample = 1.25}},
          .loops = "w",
          .refine = refine,
          .flops = [](const OpInstance& op) { return 5 * product(op, "twd"); },
          .bytes = recurrent_bytes,
          .state = StateKind::by_sequence,
          .cases = [] { return scan_cases(1, 48, 64); }};
}

}  // namespace ck::builtin::mamba2_scan
