#include "ops/builtin/parts.hpp"

namespace ck::builtin::adamw {
namespace {

void refine(OpInstance& op) {
  if (op.extents['o'] != 1) fail("rate, factor and count have one element each");
  for (const int beta : {CK_ADAMW_BETA1, CK_ADAMW_BETA2}) {
    if (op.real(beta) < 0 || op.real(beta) >= 1) fail("a beta must be at least 0 and below 1");
  }
  if (op.real(CK_ADAMW_EPS) <= 0) fail("eps must be positive");
}

// p: updates that came before. The first step leaves weights and moments for the others to change.
Steps three_updates(CaseStep step) {
  step.sizes['o'] = 1;
  Steps steps(3, step);
  for (int32_t i = 0; i < 3; ++i) steps[i].indices = {static_cast<int32_t>(step.sizes['p']) + i};
  return steps;
}

OpCases cases() {
  return {.sizes = {rows('r'),
                    {.letter = 'p', .usual = 0, .large = 10, .others = {1, 9, 100'000}},
                    width('c', 576)},
          .steps = three_updates};
}

}  // namespace

OpSpec spec() {
  return {.name = "adamw",
          .args = {in("gradient", "rc"),
                   in("rate", "o"),
                   in("factor", "o"),
                   {.name = "count", .axes = "o", .dtypes = bit(DType::int32)},
                   updated("weight", "rc"),
                   updated("mean", "rc"),
                   updated("variance", "rc"),
                   maybe({.name = "rounded",
                          .direction = Direction::state,
                          .axes = "rc",
                          .dtypes = bit(DType::bf16)})},
          .attrs = {{.name = "beta1", .fallback = 0.9, .sample = 0.0},
                    {.name = "beta2", .fallback = 0.999, .sample = 0.95},
                    {.name = "eps", .fallback = 1e-8, .sample = 0.25},
                    {.name = "decay", .fallback = 0.0, .sample = 0.1}},
          .loops = "r",
          .refine = refine,
          .flops = [](const OpInstance& op) { return 12 * product(op, "rc"); },
          .state = StateKind::running,
          .cases = cases};
}

}  // namespace ck::builtin::adamw
