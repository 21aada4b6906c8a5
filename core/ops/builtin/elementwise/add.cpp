#include "ops/builtin/parts.hpp"

namespace ck::builtin::add {
namespace {

void gradient(Differentiation& d) {
  for (const size_t arg : {CK_BINARY_A, CK_BINARY_B}) d.add_term(arg, d.gradient(CK_BINARY_OUT));
}

}  // namespace

OpSpec spec() {
  return {.name = "add",
          .args = {in("a", "te"), in("b", "te"), out("out", "te")},
          .loops = "t",
          .rows = RowUse::row_wise,
          .gradient = gradient};
}

}  // namespace ck::builtin::add
