#include "runtime/planner.hpp"

#include <algorithm>

#include "plan/backend_ops.hpp"
#include "support/error.hpp"

namespace ck {

Planner::Planner(BackendSet backends)
    : ops_(ops_of(backends)),
      kernels_(std::move(backends)),
      disuse_(std::make_unique<DisuseWarning>(kernels_.backends())) {}

Plan Planner::plan(const Graph& graph, PlanOptions options) const {
  options.tables = tables_;
  return make_plan(graph, ops_, kernels_, std::move(options));
}

Plan Planner::plan_form(const Graph& form, const Graph& original, PlanOptions options) const {
  Plan planned = plan(form, std::move(options));
  const auto is_preferred = [](const PlannedNode& node) { return node.kernel.chosen->rank.preferred; };
  if (backends().preferred && std::ranges::none_of(planned.nodes, is_preferred))
    planned.declined_in_original = state_refusals(original, *planned.graph.mode, ops_, kernels_);
  return planned;
}

Plan Planner::plan(OpInstance op, int threads) const {
  KernelChoice choice = kernels_.choose(op, {});
  if (!choice.chosen) {
    fail("no kernel runs the operation '{}'{}", op.spec->name,
         choice.declined.empty() ? "" : ": " + choice.declined[0]);
  }
  Plan single;
  add_planned_node(single, std::move(op), std::move(choice), threads);
  return single;
}

}  // namespace ck
