#include "ops/builtin/recurrent/packed.hpp"

namespace ck::builtin::gated_delta {

OpSpec spec() {
  return {.name = "gated_delta",
          .args = scan_args(in("beta", "th")),
          .attrs = delta_attrs(),
          .loops = "w",
          .refine =
              [](OpInstance& op) {
                refine_scan(op);
                refine_delta(op);
              },
          .flops = [](const OpInstance& op) { return 7 * product(op, "twd"); },
          .bytes = recurrent_bytes,
          .state = StateKind::by_sequence,
          .cases = [] { return scan_cases(16, 2, 128); },
          .training = scan_training_form("packed_gated_delta")};
}

}  // namespace ck::builtin::gated_delta
