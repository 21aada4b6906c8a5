#include "ops/builtin/recurrent/packed.hpp"

namespace ck::builtin::packed_gated_delta {

OpSpec spec() {
  return {.name = "packed_gated_delta",
          .args = packed_args(out("out", "tw"), scan_gates(in("beta", "th"))),
          .attrs = packed_scan_attrs(delta_attrs()),
          .loops = "t",
          .refine = refine_packed_delta,
          .flops = [](const OpInstance& op) { return 7 * product(op, "twd"); },
          .cases = packed_delta_cases,
          .gradient = scan_gradient};
}

}  // namespace ck::builtin::packed_gated_delta
