#include "ops/builtin/parts.hpp"

namespace ck::builtin::rope {
namespace {

void refine(OpInstance& op) {
  const int64_t head = 2 * op.extents['i'];
  if (op.extents['w'] % head != 0) fail("{} columns are not whole heads of {}", op.extents['w'], head);
  if (op.integer(CK_ROPE_INVERSE) != 0 && op.integer(CK_ROPE_INVERSE) != 1) fail("inverse must be 0 or 1");
}

// h: heads.
Steps steps(CaseStep step) {
  step.sizes['w'] = step.sizes['h'] * 2 * step.sizes['i'];
  return {step};
}

OpCases cases() {
  return {.sizes = {rows(), {.letter = 'h', .usual = 3, .large = 9, .others = {1, 8}}, width('i', 32)},
          .steps = steps};
}

void refuse_gradient(const Differentiation& d, size_t arg) {
  if (d.wants(arg)) fail("there is no gradient by its argument '{}'", d.op().spec->args[arg].name);
}

void gradient(Differentiation& d) {
  refuse_gradient(d, CK_ROPE_COS);
  refuse_gradient(d, CK_ROPE_SIN);
  d.emit("rope",
         {{"input", d.gradient(CK_ROPE_OUT)},
          {"cos", d.value(CK_ROPE_COS)},
          {"sin", d.value(CK_ROPE_SIN)},
          {"out", d.new_term(CK_ROPE_INPUT)}},
         {{"inverse", 1 - d.op().integer(CK_ROPE_INVERSE)}});
}

}  // namespace

OpSpec spec() {
  return {
      .name = "rope",
      .args = {in("input", "tw"), in("cos", "ti"), in("sin", "ti"), out("out", "tw")},
      .attrs = {{.name = "inverse", .type = AttrType::integer, .fallback = int64_t{0}, .sample = int64_t{1}}},
      .loops = "t",
      .refine = refine,
      .flops = [](const OpInstance& op) { return 3 * product(op, "tw"); },
      .rows = RowUse::row_wise,
      .cases = cases,
      .gradient = gradient};
}

}  // namespace ck::builtin::rope
