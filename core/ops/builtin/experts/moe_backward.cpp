#include "ops/builtin/experts/parts.hpp"

namespace ck::builtin::moe_backward {
namespace {

double flops(const OpInstance& op) {
  const auto has = [&](size_t arg) { return op.operands[arg] ? 1 : 0; };
  return stack_flops(op) *
         (3 - 2 * has(CK_MOE_BACKWARD_SUMS) + 2 * has(CK_MOE_BACKWARD_D_INPUT) + has(CK_MOE_BACKWARD_D_GATE) +
          has(CK_MOE_BACKWARD_D_UP) + has(CK_MOE_BACKWARD_D_DOWN));
}

Steps steps(CaseStep step) { return twice(choosing_experts(std::move(step)).front()); }

// Narrower than those of "moe", as each case has several times the work.
OpCases cases() {
  return {.sizes = {{.letter = 't', .usual = 7, .large = 512, .others = {1, 2, 17}},
                    {.letter = 'e', .usual = 3, .large = 16, .others = {1, 7}},
                    {.letter = 'k', .usual = 2, .large = 4, .others = {1, 3}},
                    {.letter = 'f', .usual = 9, .large = 256, .others = {1, 33, 48}},
                    {.letter = 'd', .usual = 18, .large = 512, .others = {1, 33, 48}}},
          .steps = steps,
          .corners = {{.sizes = {{'t', 2}, {'e', 2}, {'k', 1}, {'f', 261}, {'d', 273}}}},
          .rules = {.stressed = CK_MOE_SCORES, .sparse = CK_MOE_BACKWARD_D_OUT, .takes_nan = false},
          .large_optionals = {CK_MOE_BACKWARD_SUMS, CK_MOE_BACKWARD_D_INPUT, CK_MOE_BACKWARD_D_SCORES},
          .use = OpUse::training};
}

}  // namespace

OpSpec spec() {
  return {.name = "moe_backward",
          .args = expert_args(
              in("d_out", "td"),
              {in("sums", "ts"), out("d_input", "td"), out("d_scores", "te"), updated("d_gate", "efd"),
               updated("d_up", "efd"), updated("d_down", "edf"), updated("d_gate_bias", "ef"),
               updated("d_up_bias", "ef"), updated("d_down_bias", "ed"), updated("d_expert_scale", "e")}),
          .attrs = expert_attrs(),
          .loops = "t",
          .refine = refine_experts,
          .flops = flops,
          .bytes = expert_bytes,
          .state = StateKind::running,
          .cases = cases};
}

}  // namespace ck::builtin::moe_backward
