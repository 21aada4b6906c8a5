#include "plan/plan.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "plan/last_rows.hpp"
#include "plan/memory.hpp"
#include "plan/tensor_loops.hpp"
#include "support/arithmetic.hpp"

namespace ck {
namespace {

// Many tasks for each thread even out the finish, but each one starts its streams from memory anew.
// Costs are in operations.
constexpr double flops_per_byte = 8;
constexpr double min_cost_of_thread = 50'000;
constexpr double min_cost_of_task = 10'000'000;
constexpr double max_tasks_per_thread = 16;

int64_t task_target(const OpInstance& op, int threads) {
  const double cost = op.flops() + flops_per_byte * op.bytes();
  const double busy = std::clamp<double>(cost / min_cost_of_thread, 1, threads);
  if (busy < 2) return 1;
  const double tasks_each = std::clamp(cost / busy / min_cost_of_task, 1.0, max_tasks_per_thread);
  return static_cast<int64_t>(busy) * static_cast<int64_t>(tasks_each);
}

[[noreturn]] void fail_without_kernel(const Node& node, const KernelChoice& choice,
                                      const BackendSet& backends) {
  std::vector<std::string_view> names;
  names.reserve(backends.backends.size());
  for (const auto& backend : backends.backends) names.emplace_back(backend->name);
  fail("node '{}': no kernel in {} runs its op '{}'{}{}", node.name, fmt::join(names, ", "), node.op,
       choice.declined.empty() ? "" : ": ", fmt::join(choice.declined, "; "));
}

PlannedNode cut_loops(OpInstance op, KernelChoice choice, int threads) {
  const KernelPlan& plan = choice.plan;
  const int64_t target = task_target(op, threads);
  loops::LoopNest nest(op.loop_extents(), plan.tiles, plan.max_blocks, target);
  std::optional<loops::LoopNest> stage;
  if (plan.stage_items > 0) {
    const Shape items{plan.stage_items};
    stage.emplace(items, Shape{1}, items, target);
  }
  return {std::move(op), std::move(choice), std::move(stage), std::move(nest)};
}

void leave_unloaded(PlannedNode& planned, const ByName<OpenTable>& tables) {
  if ((planned.kernel.chosen->kernel->flags & CK_KERNEL_READS_ROWS) == 0) return;
  for (size_t i = 0; i < planned.op.operands.size(); ++i) {
    const std::optional<Operand>& operand = planned.op.operands[i];
    if (operand && operand->role == Role::weight && tables.contains(operand->buffer))
      planned.unloaded[i] = tables.at(operand->buffer);
  }
}

}  // namespace

void add_planned_node(Plan& plan, OpInstance op, KernelChoice choice, int threads) {
  plan.workspace_bytes =
      std::max(plan.workspace_bytes, round_up(choice.plan.workspace_bytes, MemoryPlan::alignment));
  plan.shared_bytes = std::max(plan.shared_bytes, round_up(choice.plan.shared_bytes, MemoryPlan::alignment));
  plan.nodes.push_back(cut_loops(std::move(op), std::move(choice), threads));
}

Plan make_plan(const Graph& graph, const OpRegistry& ops, const KernelTable& kernels, PlanOptions options) {
  Plan plan{lower(graph, options.lowering, ops)};
  compute_last_rows_only(plan.graph, ops);
  plan.fusion = fuse(plan.graph, ops, kernels);

  const BufferIndex buffers(plan.graph);
  for (Node& node : plan.graph.nodes) {
    OpInstance op = instantiate(node, plan.graph, buffers, ops);
    std::vector<std::string> passes = plan_tensor_loops(op, {.thread_target = options.threads});
    KernelChoice choice = kernels.choose(op, options.state);
    if (!choice.chosen) fail_without_kernel(node, choice, kernels.backends());
    node.kernel = choice.chosen->name();
    for (size_t i = 0; i < op.operands.size(); ++i) {
      if (op.operands[i] && op.operands[i]->role == Role::state) {
        options.state[op.operands[i]->buffer] = choice.plan.layouts[i];
      }
    }
    add_planned_node(plan, std::move(op), std::move(choice), options.threads);
    plan.nodes.back().passes = std::move(passes);
    leave_unloaded(plan.nodes.back(), options.tables);
  }
  plan_memory(plan);
  return plan;
}

}  // namespace ck
