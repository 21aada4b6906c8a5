#include "ops/builtin/products/parts.hpp"

namespace ck::builtin::linear_cross_entropy {
namespace {

double flops(const OpInstance& op) {
  return matrix_flops(op) *
         (1 + (op.operands[CK_LOSS_D_INPUT] ? 1 : 0) + (op.operands[CK_LOSS_D_WEIGHT] ? 1 : 0));
}

void refine(OpInstance& op) {
  if (op.real(CK_LOSS_CAP) < 0) fail("cap is negative");
}

OpCases cases() {
  FreeSize classes = width('n', 4096);
  classes.others.insert(classes.others.end(), {256, 257, 601});
  FreeSize inner = width('k', 576);
  inner.others.push_back(577);
  return {.sizes = {batch({130, 256, 271}), classes, inner},
          .attrs = {{"cap", {0.0, 1.5, 30.0}}},
          .steps = twice,
          .corners = {{.sizes = {{'t', 275}, {'n', 613}, {'k', 9}}},
                      {.sizes = {{'t', 530}, {'n', 290}, {'k', 5}}},
                      {.sizes = {{'t', 35}, {'n', 2100}, {'k', 17}}},
                      {.sizes = {{'t', 33}, {'n', 65}, {'k', 1031}}}},
          .rules = {.sparse = CK_LOSS_SHARES},
          .use = OpUse::training};
}

// The node computes its own gradients, while it has the logits at hand.
void gradient(Differentiation& d) {
  if (d.wants(CK_LOSS_INPUT)) d.bind(CK_LOSS_D_INPUT, d.new_term(CK_LOSS_INPUT));
  if (d.wants(CK_LOSS_WEIGHT)) d.bind(CK_LOSS_D_WEIGHT, d.running_sum(CK_LOSS_WEIGHT));
}

}  // namespace

OpSpec spec() {
  return {
      .name = "linear_cross_entropy",
      .args = {or_bf16(in("input", "tk")), matrix("weight", "nk"), indices("labels", 'n'), in("shares", "t"),
               out("loss", "t"), maybe(out("d_input", "tk")), maybe(updated("d_weight", "nk"))},
      .attrs = {{.name = "cap", .fallback = 0.0}},
      .loops = "t",
      .refine = refine,
      .flops = flops,
      .state = StateKind::running,
      .cases = cases,
      .gradient = gradient,
      .training = {.is_loss = true}};
}

}  // namespace ck::builtin::linear_cross_entropy
