#pragma once

#include <atomic>
#include <chrono>
#include <deque>

#include "plan/plan.hpp"
#include "runtime/pages.hpp"
#include "runtime/workers.hpp"

namespace ck {

/// Runs the kernels of a plan. TBB is entered once for the whole of it: each worker walks the phases
/// in order, claims tasks from a counter, and goes on when the phase's tasks are done, by whomever.
class Executor {
 public:
  /// `nodes` has the bound arguments of each step. All three must outlive the executor.
  Executor(const Plan& plan, const std::vector<const ck_node*>& nodes, Workers& workers);

  /// Allocates nothing.
  void run();
  /// How long each step took in the last run.
  std::vector<double> step_seconds() const;

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr size_t cache_line = 64;

  struct Work {
    size_t step;
    const ck_kernel* kernel;
    void (*function)(const ck_call*);
    const loops::LoopNest* loops;
    const ck_node* node;
    const int64_t* params;
  };

  struct Phase {
    Work work;
    alignas(cache_line) std::atomic<int64_t> claimed;
    alignas(cache_line) std::atomic<int64_t> done;
    Clock::time_point finish;
  };

  void work(int worker);
  void take_part(Phase& phase, std::byte* workspace) const;

  const Plan& plan_;
  Workers& workers_;
  std::deque<Phase> phases_;
  /// The shared scratch, and then each worker's own.
  Pages scratch_;
  Clock::time_point start_;
};

}  // namespace ck
