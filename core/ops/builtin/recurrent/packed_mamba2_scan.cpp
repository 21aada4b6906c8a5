#include "ops/builtin/recurrent/packed.hpp"

namespace ck::builtin::packed_mamba2_scan {

OpSpec spec() {
  return {.name = "packed_mamba2_scan",
          .args = packed_args(out("out", "tw"), scan_gates(in("skip", "h"))),
          .attrs = packed_scan_attrs(mamba2_attrs()),
          .loops = "t",
          .refine =
              [](OpInstance& op) {
                refine_packed_scan(op);
                refine_mamba2(op);
              },
          .flops = [](const OpInstance& op) { return 5 * product(op, "twd"); },
          .cases = [] { return packed_scan_cases(1, 48, 64); },
          .gradient = scan_gradient};
}

}  // namespace ck::builtin::packed_mamba2_scan
