#include "plan/plan.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "plan/fusion.hpp"
#include "plan/memory.hpp"
#include "support/arithmetic.hpp"

namespace ck {
namespace {

// Many tasks for each thread even out the finish, but a task must be worth a trip to a shared counter.
constexpr int64_t tasks_per_thread = 16;
constexpr double min_task_cost = 100'000;
constexpr double flops_per_byte = 4;

int64_t task_target(const OpInstance& op, int threads) {
  if (threads == 1) return 1;
  const double cost = op.flops() + flops_per_byte * op.bytes();
  return static_cast<int64_t>(
      std::clamp(cost / min_task_cost, 1.0, static_cast<double>(threads * tasks_per_thread)));
}

[[noreturn]] void fail_without_kernel(const Node& node, const KernelChoice& choice,
                                      const BackendSet& backends) {
  std::vector<std::string_view> names;
  names.reserve(backends.backends.size());
  for (const auto& backend : backends.backends) names.emplace_back(backend->name);
  fail("node '{}': no kernel in {} runs its op '{}'{}{}", node.name, fmt::join(names, ", "), node.op,
       choice.declined.empty() ? "" : ": ", fmt::join(choice.declined, "; "));
}

Step make_step(OpInstance op, KernelChoice choice, int threads) {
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

}  // namespace

Plan make_plan(const Graph& graph, const OpRegistry& ops, const KernelTable& kernels, PlanOptions options) {
  Plan plan{lower(graph, options.lowering, ops)};
  fuse(plan.graph, ops, kernels);

  const BufferIndex buffers(plan.graph);
  for (Node& node : plan.graph.nodes) {
    OpInstance op = instantiate(node, plan.graph, buffers, ops);
    KernelChoice choice = kernels.choose(op, options.state);
    if (!choice.chosen) fail_without_kernel(node, choice, kernels.backends());
    node.kernel = choice.chosen->name();
    for (size_t i = 0; i < op.operands.size(); ++i) {
      if (op.operands[i] && op.operands[i]->role == Role::state) {
        options.state[op.operands[i]->buffer] = choice.plan.layouts[i];
      }
    }
    plan.workspace_bytes =
        std::max(plan.workspace_bytes, round_up(choice.plan.workspace_bytes, MemoryPlan::alignment));
    plan.shared_bytes =
        std::max(plan.shared_bytes, round_up(choice.plan.shared_bytes, MemoryPlan::alignment));
    plan.steps.push_back(make_step(std::move(op), std::move(choice), options.threads));
  }
  plan_memory(plan);
  return plan;
}

}  // namespace ck
