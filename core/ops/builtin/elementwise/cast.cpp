#include "ops/builtin/parts.hpp"

namespace ck::builtin::cast {
namespace {

OpCases cases() { return {.sizes = {rows(), width('e', 576)}, .attrs = {{"scale", {1.0, 0.3}}}}; }

// The gradient passes through the rounding as it is.
void gradient(Differentiation& d) {
  const std::string d_out = d.gradient(CK_CAST_OUT);
  if (d.op().real(CK_CAST_SCALE) == 1) return d.add_term(CK_CAST_INPUT, d_out);
  d.emit("cast", {{"input", d_out}, {"out", d.new_term(CK_CAST_INPUT)}}, d.attrs());
}

}  // namespace

OpSpec spec() {
  return {.name = "cast",
          .args = {or_bf16(in("input", "te")), or_bf16(out("out", "te"))},
          .attrs = {{.name = "scale", .fallback = 1.0, .sample = -0.375}},
          .loops = "t",
          .rows = RowUse::row_wise,
          .cases = cases,
          .gradient = gradient};
}

}  // namespace ck::builtin::cast
