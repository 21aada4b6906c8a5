#include "ops/builtin/recurrent/packed.hpp"

namespace ck::builtin::packed_gated_delta {

OpSpec spec() {
  return {.name = "packed_gated_delta",
          .args = packed_args(out("out", "tw"), scan_gates(in("beta", "th"))),
          .attrs = packed_scan_attrs(delta_attrs()),
          .loops = "t",
          .refine =
              [](OpInstance& op) {
                refine_packed_scan(op);
                refine_delta(op);
              },
          .flops = [](const OpInstance& op) { return 7 * product(op, "twd"); },
          .cases = [] { return packed_scan_cases(16, 2, 128); },
          .gradient = scan_gradient};
}

}  // namespace ck::builtin::packed_gated_delta
