#include "ops/builtin/recurrent/packed.hpp"

namespace ck::builtin::packed_gated_delta_backward {

OpSpec spec() {
  return {.name = "packed_gated_delta_backward",
          .args = packed_args(in("d_out", "tw"), scan_gates(in("beta", "th")), scan_gradients("d_beta")),
          .attrs = packed_scan_attrs(delta_attrs()),
          .loops = "t",
          .refine = refine_packed_delta,
          .flops = [](const OpInstance& op) { return 18 * product(op, "twd"); },
          .cases = packed_delta_cases};
}

}  // namespace ck::builtin::packed_gated_delta_backward
