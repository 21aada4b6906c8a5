#include "ops/builtin/recurrent/packed.hpp"

namespace ck::builtin::packed_mamba2_scan_backward {

OpSpec spec() {
  return {.name = "packed_mamba2_scan_backward",
          .args = packed_args(in("d_out", "tw"), scan_gates(in("skip", "h")), scan_gradients("d_skip")),
          .attrs = packed_scan_attrs(mamba2_attrs()),
          .loops = "t",
          .refine = refine_packed_mamba2,
          .flops = [](const OpInstance& op) { return 12 * product(op, "twd"); },
          .cases = packed_mamba2_cases};
}

}  // namespace ck::builtin::packed_mamba2_scan_backward
