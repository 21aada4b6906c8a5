#include "runtime/planner.hpp"

#include "plan/backend_ops.hpp"
#include "support/error.hpp"

namespace ck {

Planner::Planner(BackendSet backends) : ops_(ops_of(backends)), kernels_(std::move(backends)) {}

Plan Planner::plan(const Graph& graph, PlanOptions options) const {
  options.tables = tables_;
  return make_plan(graph, ops_, kernels_, std::move(options));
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
