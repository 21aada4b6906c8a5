#include "ops/builtin/parts.hpp"

namespace ck::builtin::add_vector {
namespace {

OpCases cases() { return {.sizes = {rows(), width('e', 576)}, .attrs = {{"factor", {-1.7, 1.0}}}}; }

void gradient(Differentiation& d) {
  const std::string d_out = d.gradient(CK_ADD_VECTOR_OUT);
  if (d.wants(CK_ADD_VECTOR_VECTOR)) {
    const std::string scaled = d.scratch(CK_ADD_VECTOR_OUT);
    d.emit("scale", {{"input", d_out}, {"out", scaled}}, d.attrs());
    d.emit("bias_backward", {{"d_out", scaled}, {"d_bias", d.running_sum(CK_ADD_VECTOR_VECTOR)}}, {});
  }
  d.add_term(CK_ADD_VECTOR_INPUT, d_out);
}

}  // namespace

OpSpec spec() {
  return {.name = "add_vector",
          .args = {in("input", "te"), in("vector", "e"), out("out", "te")},
          .attrs = {{.name = "factor", .fallback = 1.0}},
          .loops = "t",
          .rows = RowUse::row_wise,
          .cases = cases,
          .gradient = gradient};
}

}  // namespace ck::builtin::add_vector
