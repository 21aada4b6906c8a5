#include <algorithm>
#include <cmath>

#include <ckernel/expert_ops.h>

#include "ops/builtin/parts.hpp"

namespace ck::builtin::moe {
namespace {

void refine(OpInstance& op) {
  const int64_t top_k = op.integer(CK_MOE_TOP_K);
  if (top_k < 1 || top_k > op.extents.at('e'))
    fail("top_k is {}, but must be from 1 to the {} experts", top_k, op.extents.at('e'));
  for (const size_t attr : {CK_MOE_SUM_EPS, CK_MOE_LIMIT}) {
    if (op.real(attr) < 0)
      fail("{} is {}, but must not be negative", op.spec->attrs[attr].name, op.real(attr));
  }
}

double flops(const OpInstance& op) {
  return 6 * product(op, "tdf") * static_cast<double>(op.integer(CK_MOE_TOP_K));
}

// The rows are taken to choose at random.
double bytes(const OpInstance& op) {
  const double passed_over = 1 - static_cast<double>(op.integer(CK_MOE_TOP_K)) / product(op, "e");
  const double used = 1 - std::pow(passed_over, product(op, "t"));
  double total = 0;
  for (size_t i = 0; i < op.operands.size(); ++i) {
    if (!op.operands[i]) continue;
    const std::string& axes = op.spec->args[i].axes;
    const bool is_stack = axes.size() > 1 && axes.front() == 'e';
    total += static_cast<double>(op.operands[i]->bytes()) * (is_stack ? used : 1);
  }
  return total;
}

// k: the experts that a row chooses.
std::vector<CaseStep> choosing(CaseStep step) {
  step.attrs["top_k"] = std::min(step.sizes['k'], step.sizes['e']);
  return {std::move(step)};
}

// Widths that are multiples of 3 grow least when they are made whole blocks.
OpCases cases() {
  return {.sizes = {rows(),
                    {.letter = 'e', .usual = 3, .large = 16, .others = {1, 2, 7}},
                    {.letter = 'k', .usual = 2, .large = 4, .others = {1, 3}},
                    {.letter = 'f', .usual = 39, .large = 256, .others = {1, 15, 48, 96, 129}},
                    {.letter = 'd', .usual = 33, .large = 512, .others = {1, 9, 48, 63, 96, 129}}},
          .steps = choosing,
          .corners = {{.sizes = {{'t', 35}, {'e', 2}}}},
          .rules = {.stressed = CK_MOE_SCORES, .sparse = CK_MOE_SCORES}};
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
          .args = {in("input", "td"),
                   {.name = "scores", .axes = "te", .decides = true},
                   matrix("gate", "efd"),
                   matrix("up", "efd"),
                   matrix("down", "edf"),
                   out("out", "td"),
                   maybe(in("gate_bias", "ef")),
                   maybe(in("up_bias", "ef")),
                   maybe(in("down_bias", "ed")),
                   maybe(in("choice_bias", "e")),
                   maybe(in("expert_scale", "e")),
                   maybe(in("residual", "td"))},
          .attrs = {function("activation", "silu"),
                    {.name = "top_k", .type = AttrType::integer},
                    {.name = "routing",
                     .type = AttrType::choice,
                     .fallback = "softmax_of_chosen",
                     .choices = {"softmax_of_chosen", "softmax", "sigmoid", "normalized_sigmoid"}},
                    {.name = "sum_eps", .fallback = 0.0, .sample = 0.25},
                    {.name = "scale", .fallback = 1.0, .sample = 2.5},
                    {.name = "limit", .fallback = 0.0, .sample = 0.25},
                    {.name = "alpha", .fallback = 0.0, .sample = 1.702}},
          .loops = "td",
          .refine = refine,
          .flops = flops,
          .bytes = bytes,
          .rows = RowUse::row_wise,
          .cases = cases,
          .fusions = {{.stage = FusionStage::residuals, .replaces = "add", .match = fold_residual}}};
}

}  // namespace ck::builtin::moe
