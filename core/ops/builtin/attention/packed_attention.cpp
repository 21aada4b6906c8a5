#include "ops/builtin/attention/parts.hpp"

namespace ck::builtin::packed_attention {
namespace {

void gradient(Differentiation& d) {
  const bool trains_sinks = d.wants(CK_PACKED_SINKS);
  const std::string d_sinks = trains_sinks ? d.scratch_rows(CK_PACKED_Q, CK_PACKED_SINKS) : "";
  d.emit("packed_attention_backward",
         {{"q", d.value(CK_PACKED_Q)},
          {"k", d.value(CK_PACKED_K)},
          {"v", d.value(CK_PACKED_V)},
          {"positions", d.value(CK_PACKED_POSITIONS)},
          {"d_out", d.gradient(CK_PACKED_OUT)},
          {"d_q", d.new_term(CK_PACKED_Q)},
          {"d_k", d.new_term(CK_PACKED_K)},
          {"d_v", d.new_term(CK_PACKED_V)},
          {"sinks", d.value(CK_PACKED_SINKS)},
          {"keys", d.value(CK_PACKED_KEYS)},
          {"d_sinks", d_sinks}},
         d.attrs());
  if (trains_sinks)
    d.emit("bias_backward", {{"d_out", d_sinks}, {"d_bias", d.running_sum(CK_PACKED_SINKS)}}, {});
}

}  // namespace

OpSpec spec() {
  return {.name = "packed_attention",
          .args = {in("q", "tw"), in("k", "tu"), in("v", "tu"), indices("positions", 0), out("out", "tw"),
                   sinks(), maybe(indices("keys", 0))},
          .attrs = with_dropout_attrs(attention_attrs()),
          .loops = "th",
          .refine = [](OpInstance& op) { refine_cacheless(op, CK_PACKED_KEYS); },
          .flops = [](const OpInstance& op) { return 4 * product(op, "tw") * visible_rows(op); },
          .cases = cacheless_cases,
          .gradient = gradient};
}

}  // namespace ck::builtin::packed_attention
