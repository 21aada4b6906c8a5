#include "ops/builtin/attention/parts.hpp"

namespace ck::builtin::packed_attention_backward {
namespace {

OpCases cases() {
  OpCases backward = cacheless_cases();
  backward.rules.takes_nan = false;
  return backward;
}

}  // namespace

OpSpec spec() {
  return {.name = "packed_attention_backward",
          .args = {in("q", "tw"), in("k", "tu"), in("v", "tu"), indices("positions", 0), in("d_out", "tw"),
                   out("d_q", "tw"), out("d_k", "tu"), out("d_v", "tu"), sinks(), maybe(indices("keys", 0)),
                   maybe(out("d_sinks", "tz"))},
          .attrs = with_dropout_attrs(attention_attrs()),
          .loops = "t",
          .refine = [](OpInstance& op) { refine_cacheless(op, CK_PACKED_BACKWARD_KEYS); },
          .flops = [](const OpInstance& op) { return 10 * product(op, "tw") * visible_rows(op); },
          .cases = cases};
}

}  // namespace ck::builtin::packed_attention_backward
