#include "ops/builtin/parts.hpp"

namespace ck::builtin::rope {
namespace {

void refine(OpInstance& op) {
  const int64_t turned = 2 * op.extents['i'];
  const int64_t head = op.integer(CK_ROPE_HEAD_DIM) == 0 ? turned : op.integer(CK_ROPE_HEAD_DIM);
  if (head < turned) fail("head_dim is {}, but {} columns turn", head, turned);
  if (op.extents['w'] % head != 0) fail("{} columns are not whole heads of {}", op.extents['w'], head);
  if (op.integer(CK_ROPE_INVERSE) != 0 && op.integer(CK_ROPE_INVERSE) != 1) fail("inverse must be 0 or 1");
}

// h: heads. s: the columns of each that do not turn.
Steps steps(CaseStep step) {
  const int64_t head = 2 * step.sizes['i'] + step.sizes['s'];
  step.sizes['w'] = step.sizes['h'] * head;
  if (step.sizes['s'] > 0) step.attrs["head_dim"] = head;
  return {step};
}

OpCases cases() {
  return {.sizes = {rows(),
                    {.letter = 'h', .usual = 3, .large = 9, .others = {1, 8}},
                    {.letter = 's', .usual = 0, .large = 0, .others = {1, 6, 48}},
                    width('i', 32)},
          .steps = steps};
}

void refuse_gradient(const Differentiation& d, size_t arg) {
  if (d.wants(arg)) fail("there is no gradient by its argument '{}'", d.op().spec->args[arg].name);
}

void gradient(Differentiation& d) {
  refuse_gradient(d, CK_ROPE_COS);
  refuse_gradient(d, CK_ROPE_SIN);
  ByName<Value> attrs = d.attrs();
  attrs["inverse"] = 1 - d.op().integer(CK_ROPE_INVERSE);
  d.emit("rope",
         {{"input", d.gradient(CK_ROPE_OUT)},
          {"cos", d.value(CK_ROPE_COS)},
          {"sin", d.value(CK_ROPE_SIN)},
          {"out", d.new_term(CK_ROPE_INPUT)}},
         std::move(attrs));
}

}  // namespace

OpSpec spec() {
  return {
      .name = "rope",
      .args = {in("input", "tw"), in("cos", "ti"), in("sin", "ti"), out("out", "tw")},
      .attrs = {{.name = "inverse", .type = AttrType::integer, .fallback = int64_t{0}, .sample = int64_t{1}},
                {.name = "head_dim", .type = AttrType::integer, .fallback = int64_t{0}}},
      .loops = "t",
      .refine = refine,
      .flops = [](const OpInstance& op) { return 3 * product(op, "tw"); },
      .rows = RowUse::row_wise,
      .cases = cases,
      .gradient = gradient};
}

}  // namespace ck::builtin::rope
