#include "ops/builtin/parts.hpp"

namespace ck::builtin::mul {
namespace {

void gradient(Differentiation& d) {
  for (const auto& [arg, other] :
       {std::pair{CK_BINARY_A, CK_BINARY_B}, std::pair{CK_BINARY_B, CK_BINARY_A}}) {
    if (!d.wants(arg)) continue;
    d.emit("mul", {{"a", d.gradient(CK_BINARY_OUT)}, {"b", d.value(other)}, {"out", d.new_term(arg)}}, {});
  }
}

}  // namespace

OpSpec spec() {
  return {.name = "mul",
          .args = {in("a", "te"), in("b", "te"), out("out", "te")},
          .loops = "t",
          .rows = RowUse::row_wise,
          .gradient = gradient};
}

}  // namespace ck::builtin::mul
