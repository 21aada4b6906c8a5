#include "ops/builtin/recurrent/packed.hpp"

namespace ck::builtin::packed_mamba2_scan {

OpSpec spec() {
  return {.name = "packed_mamba2_scan",
          .args = packed_args(out("out", "tw"), scan_gates(in("skip", "h"))),
          .attrs = packed_scan_attrs(mamba2_attrs()),
          .loops = "t",
          .refine = refine_packed_mamba2,
          .flops = [](const OpInstance& op) { return 5 * product(op, "twd"); },
          .cases = packed_mamba2_cases,
          .gradient = scan_gradient};
}

}  // namespace ck::builtin::packed_mamba2_scan
