#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/memory_plan.hpp"
#include "ir/weight_source.hpp"
#include "loops/loop_nest.hpp"
#include "plan/fusion.hpp"
#include "plan/kernel_choice.hpp"
#include "plan/lowering.hpp"

namespace ck {

/// Gives a program the reader of a table that stays in its file.
using OpenTable = std::function<RowReader()>;

/// How one node runs.
struct PlannedNode {
  OpInstance op;
  KernelChoice kernel;
  /// Empty if the kernel has nothing to stage.
  std::optional<loops::LoopNest> stage_loops;
  loops::LoopNest loops;
  /// For a tensor operation: its loops before and after each pass, for people.
  std::vector<std::string> passes;
  /// By argument. They are not among the residents.
  std::map<size_t, OpenTable> unloaded;
};

/// A weight or state buffer in the layout that a kernel wants. It outlives the plan.
struct Resident {
  Operand operand;
  const ck_layout* layout = nullptr;
  int64_t bytes = 0;
};

/// A schedule for one mode and one set of shapes. It points into the registry and the kernel table.
struct Plan {
  Graph graph;
  /// One for each of the graph's nodes.
  std::vector<PlannedNode> nodes;
  /// In the order of first use.
  std::vector<Resident> residents;
  MemoryPlan memory;
  /// The most that any node needs: for each thread, and once.
  int64_t workspace_bytes = 0;
  int64_t shared_bytes = 0;
  FusionNotes fusion;
  /// See Planner::plan_form().
  std::vector<std::string> declined_in_original;

  /// What a program of this plan takes besides the residents.
  int64_t working_bytes(int threads) const {
    return memory.total(Arena::activations) + shared_bytes + threads * workspace_bytes;
  }
};

struct PlanOptions {
  Lowering lowering;
  int threads = 1;
  StateLayouts state;
  /// The weights that need not be loaded for a kernel that can ask for their rows.
  ByName<OpenTable> tables;
};

/// Cuts the op's loops into tasks, and makes room for its scratch.
void add_planned_node(Plan& plan, OpInstance op, KernelChoice choice, int threads);

/// Lowers and fuses a validated graph, then chooses kernels, loops and offsets.
Plan make_plan(const Graph& graph, const OpRegistry& ops, const KernelTable& kernels, PlanOptions options);

/// For people: each node's kernel, loops and layouts, why the other kernels were not used, and the fusions
/// that were missed.
std::string explain(const Plan& plan);

}  // namespace ck
