#include "ops/builtin/experts/parts.hpp"

namespace ck::builtin::moe {
namespace {

double flops(const OpInstance& op) { return 3 * stack_flops(op); }

// Widths that are multiples of 3 grow least when they are made whole blocks.
OpCases cases() {
  return {.sizes = {rows(),
                    {.letter = 'e', .usual = 3, .large = 16, .others = {1, 2, 7}},
                    {.letter = 'k', .usual = 2, .large = 4, .others = {1, 3}},
                    {.letter = 'f', .usual = 39, .large = 256, .others = {1, 15, 48, 96, 129}},
                    {.letter = 'd', .usual = 33, .large = 512, .others = {1, 9, 48, 63, 96, 129}}},
          .steps = choosing_experts,
          .corners = {{.sizes = {{'t', 35}, {'e', 2}}}, {.sizes = {{'t', 3}, {'f', 261}, {'d', 273}}}},
          .rules = {.stressed = CK_MOE_SCORES, .sparse = CK_MOE_SCORES},
          .use = OpUse::both};
}

void gradient(Differentiation& d) {
  if (d.op().operands[CK_MOE_SUMS]) fail("there is no gradient by its argument 'sums'");
  const std::string d_out = d.gradient(CK_MOE_OUT);
  d.add_term(CK_MOE_RESIDUAL, d_out);
  const auto name_of_arg = [&](size_t arg) { return d.op().spec->args[arg].name; };
  std::vector<Binding> bindings;
  for (const size_t arg : {CK_MOE_INPUT, CK_MOE_SCORES}) {
    if (d.wants(arg)) bindings.push_back({"d_" + name_of_arg(arg), d.new_term(arg)});
  }
  for (const size_t arg : {CK_MOE_GATE, CK_MOE_UP, CK_MOE_DOWN, CK_MOE_GATE_BIAS, CK_MOE_UP_BIAS,
                           CK_MOE_DOWN_BIAS, CK_MOE_EXPERT_SCALE}) {
    if (d.wants(arg)) bindings.push_back({"d_" + name_of_arg(arg), d.running_sum(arg)});
  }
  if (bindings.empty()) return;
  for (size_t arg = 0; arg <= CK_MOE_EXPERT_SCALE; ++arg) {
    if (arg != CK_MOE_OUT) bindings.push_back({name_of_arg(arg), d.value(arg)});
  }
  bindings.push_back({"d_out", d_out});
  bindings.push_back({"sums", d.kept(CK_MOE_SUMS, sums_in_a_row(d.op()))});
  d.emit("moe_backward", std::move(bindings), d.attrs());
}

std::optional<Fusion> fold_residual(const Node& node, const Dataflow& flow) {
  for (const auto& [term, residual] : {std::pair{"b", "a"}, std::pair{"a", "b"}}) {
    const Node* source = flow.private_source(node, term);
    if (source == nullptr || source->op != "moe" || !source->bound("residual").empty()) continue;
    Node fused = fused_node(*source, "moe", {{"residual", node.bound(residual)}, {"out", node.bound("out")}});
    for (const Binding& binding : source->bindings) {
      if (binding.arg != "out") fused.bindings.push_back(binding);
    }
    return Fusion{.node = std::move(fused), .parts = {&node, source}};
  }
  return std::nullopt;
}

}  // namespace

OpSpec spec() {
  return {.name = "moe",
          .args = expert_args(out("out", "td"), {in("residual", "td"), out("sums", "ts")}),
          .attrs = expert_attrs(),
          .loops = "td",
          .refine = refine_experts,
          .flops = flops,
          .bytes = expert_bytes,
          .rows = RowUse::row_wise,
          .cases = cases,
          .gradient = gradient,
          .fusions = {{.stage = FusionStage::residuals, .replaces = "add", .match = fold_residual}}};
}

}  // namespace ck::builtin::moe
