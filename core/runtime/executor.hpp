#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <vector>

#include "ops/abi_node.hpp"
#include "plan/plan.hpp"
#include "runtime/shares.hpp"
#include "runtime/state_range.hpp"
#include "runtime/workers.hpp"

namespace ck {

/// A node with the addresses of its arguments.
struct BoundNode {
  /// An fp32 input that the node stores in fp16 state.
  struct Watch {
    size_t arg;
    size_t elements;
    Peak* peak;
  };

  explicit BoundNode(const OpInstance& op) : abi(op) {}

  AbiNode abi;
  std::vector<Watch> watches;
};

/// Runs the kernels of a plan. TBB is entered once for the whole of it: each worker walks the phases
/// in order, and goes on when a phase's tasks are done, by whomever. It first takes its own share of
/// them, which are neighbours in memory, and then what is left of the other workers' shares: those on its
/// own NUMA node first.
class Executor {
 public:
  /// `nodes` has one for each of the plan's. They and the plan must outlive it.
  Executor(const Plan& plan, const std::vector<const BoundNode*>& nodes, Workers workers);

  /// Runs a part of the nodes, and allocates nothing. `scratch` has room for what the plan's kernels share,
  /// and then for each worker's own.
  void run(size_t first_node, size_t end_node, std::byte* scratch);
  /// How long each node took in the last run.
  std::vector<double> node_seconds() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Phase {
    size_t node_index;
    const ck_kernel* kernel;
    void (*function)(const ck_call*);
    const loops::LoopNest* loops;
    const ck_node* node;
    const int64_t* params;
    int64_t round;
    /// Each task also looks at its share of these, so they need no phase of their own.
    std::span<const BoundNode::Watch> watches;
    /// Tasks are numbered through the whole plan, so the counters only rise during a run.
    int64_t first_task;
    int64_t end_task;
  };

  struct alignas(128) Counter {
    std::atomic<int64_t> value;
  };

  void work(int worker);
  void take_part(size_t phase_index, int worker, Neighbours near);
  std::optional<int64_t> claim(const Phase& phase, int share);

  const Plan& plan_;
  Workers workers_;
  std::vector<Phase> phases_;
  /// Whether any phase has work for a second thread.
  bool is_shared_ = false;
  /// Those of the current run.
  size_t first_phase_ = 0;
  size_t end_phase_ = 0;
  std::byte* scratch_ = nullptr;
  /// For each worker's share: all its tasks below this number are taken.
  std::vector<Counter> claimed_;
  Counter done_;
  Clock::time_point start_;
  std::vector<Clock::time_point> finishes_;
};

}  // namespace ck
