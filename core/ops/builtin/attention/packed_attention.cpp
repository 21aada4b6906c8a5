#include "ops/builtin/attention/parts.hpp"

namespace ck::builtin::packed_attention {
namespace {

void gradient(Differentiation& d) {
  d.emit("packed_attention_backward",
         {{"q", d.value(CK_PACKED_Q)},
          {"k", d.value(CK_PACKED_K)},
          {"v", d.value(CK_PACKED_V)},
          {"positions", d.value(CK_PACKED_POSITIONS)},
          {"d_out", d.gradient(CK_PACKED_OUT)},
          {"d_q", d.new_term(CK_PACKED_Q)},
          {"d_k", d.new_term(CK_PACKED_K)},
          {"d_v", d.new_term(CK_PACKED_V)}},
         d.attrs());
}

}  // namespace

OpSpec spec() {
  return {.name = "packed_attention",
          .args = {in("q", "tw"), in("k", "tu"), in("v", "tu"), indices("positions", 0), out("out", "tw")},
          .attrs = attention_attrs(),
          .loops = "th",
          .refine = refine_heads,
          .flops = [](const OpInstance& op) { return 4 * product(op, "tw") * visible_rows(op); },
          .cases = cacheless_cases,
          .gradient = gradient};
}

}  // namespace ck::builtin::packed_attention
