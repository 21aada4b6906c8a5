#include "ops/builtin/recurrent/packed.hpp"

namespace ck::builtin::mamba2_scan {

OpSpec spec() {
  return {.name = "mamba2_scan",
          .args = scan_args(in("skip", "h")),
          .attrs = mamba2_attrs(),
          .loops = "w",
          .refine =
              [](OpInstance& op) {
                refine_scan(op);
                refine_mamba2(op);
              },
          .flops = [](const OpInstance& op) { return 5 * product(op, "twd"); },
          .bytes = recurrent_bytes,
          .state = StateKind::by_sequence,
          .cases = [] { return scan_cases(1, 48, 64); },
          .training = scan_training_form("packed_mamba2_scan")};
}

}  // namespace ck::builtin::mamba2_scan
