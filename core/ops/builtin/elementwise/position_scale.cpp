#include "ops/builtin/parts.hpp"

namespace ck::builtin::position_scale {
namespace {

void refine(OpInstance& op) {
  if (op.integer(CK_POSITION_SCALE_PERIOD) <= 0) fail("period must be positive");
}

OpCases cases() {
  return {.sizes = {rows(), width('e', 576)},
          .attrs = {{"beta", {0.1, -0.7}}, {"period", {int64_t{3}, int64_t{1}, int64_t{16384}}}}};
}

void gradient(Differentiation& d) {
  d.emit("position_scale",
         {{"input", d.gradient(CK_POSITION_SCALE_OUT)},
          {"positions", d.value(CK_POSITION_SCALE_POSITIONS)},
          {"out", d.new_term(CK_POSITION_SCALE_INPUT)}},
         d.attrs());
}

}  // namespace

OpSpec spec() {
  return {.name = "position_scale",
          .args = {in("input", "te"), indices("positions", 0), out("out", "te")},
          .attrs = {{.name = "beta"}, {.name = "period", .type = AttrType::integer}},
          .loops = "t",
          .refine = refine,
          .rows = RowUse::row_wise,
          .cases = cases,
          .gradient = gradient};
}

}  // namespace ck::builtin::position_scale
