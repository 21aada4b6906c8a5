#include "ops/builtin/elementwise/groups.hpp"

namespace ck::builtin::mul_groups {
namespace {

void gradient(Differentiation& d) {
  const auto emit = [&](const char* op, size_t arg, size_t other) {
    if (!d.wants(arg)) return;
    d.emit(op, {{"a", d.gradient(CK_BINARY_OUT)}, {"b", d.value(other)}, {"out", d.new_term(arg)}}, {});
  };
  emit("mul_groups", CK_BINARY_A, CK_BINARY_B);
  emit("dot_groups", CK_BINARY_B, CK_BINARY_A);
}

}  // namespace

OpSpec spec() {
  return {.name = "mul_groups",
          .args = {in("a", "te"), in("b", "tg"), out("out", "te")},
          .loops = "t",
          .refine = refine_groups,
          .rows = RowUse::row_wise,
          .cases = group_cases,
          .gradient = gradient};
}

}  // namespace ck::builtin::mul_groups
