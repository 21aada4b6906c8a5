#include "ops/builtin/recurrent/parts.hpp"

namespace ck::builtin::gated_delta {
namespace {

void refine(OpInstance& op) {
  refine_scan(op);
  if (!(op.real(CK_DELTA_EPS) > 0)) fail("eps must be above 0");
}

}  // namespace

OpSpec spec() {
  return {.name = "gated_delta",
          .args = scan_args(in("beta", "th")),
          .attrs = {{.name = "key_order",
                     .type = AttrType::choice,
                     .fallback = std::string("grouped"),
                     .choices = {"grouped", "tiled"}},
                    {.name = "eps", .fallback = 1e-6, .sample = 0.5}},
          .loops = "w",
          .refine = refine,
          .flops = [](const OpInstance& op) { return 7 * product(op, "twd"); },
          .bytes = recurrent_bytes,
          .state = StateKind::by_sequence,
          .cases = [] { return scan_cases(16, 2, 128); }};
}

}  // namespace ck::builtin::gated_delta
