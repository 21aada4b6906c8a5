#include "ops/builtin/dropout_parts.hpp"

namespace ck::builtin::dropout {
namespace {

void refine(OpInstance& op) { check_dropout_rate(op.real(CK_DROPOUT_RATE)); }

OpCases cases() { return {.sizes = {rows(), width('e', 576)}, .attrs = {{"rate", {0.3, 0.9}}}}; }

void gradient(Differentiation& d) {
  const std::string d_out = d.gradient(CK_DROPOUT_OUT);
  d.add_term(CK_DROPOUT_RESIDUAL, d_out);
  const std::string earlier = d.take_terms(CK_DROPOUT_INPUT);
  d.emit("dropout",
         {{"input", d_out},
          {"keys", d.value(CK_DROPOUT_KEYS)},
          {"residual", earlier},
          {"out", d.new_term(CK_DROPOUT_INPUT)}},
         d.attrs());
}

}  // namespace

OpSpec spec() {
  return {.name = "dropout",
          .args = {in("input", "te"), indices("keys", 0), out("out", "te"), maybe(in("residual", "te"))},
          .attrs = with_dropout_attrs({}),
          .loops = "t",
          .refine = refine,
          .rows = RowUse::row_wise,
          .cases = cases,
          .gradient = gradient};
}

}  // namespace ck::builtin::dropout
