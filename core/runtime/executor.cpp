#include "runtime/executor.hpp"

#include <algorithm>
#include <array>
#include <thread>

namespace ck {
namespace {

using namespace std::chrono_literals;

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // On most cores `yield` takes no time at all.
#endif
}

// Most waits last microseconds. A longer one may mean that the thread waited for has lost its core,
// so the waiter gives up its own. The bounds are times, as a spin's length varies among CPUs.
void wait_until(const std::atomic<int64_t>& counter, int64_t target) {
  const auto reached = [&] { return counter.load(std::memory_order_acquire) >= target; };
  if (reached()) return;
  const auto start = std::chrono::steady_clock::now();
  while (!reached()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited < 20us) {
      relax();
    } else if (waited < 2ms) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(50us);
    }
  }
}

void note_share(const BoundNode::Watch& watch, const ck_node& node, size_t task, size_t tasks) {
  const std::span values(static_cast<const float*>(node.args[watch.arg]->data), watch.elements);
  const size_t share = (values.size() + tasks - 1) / tasks;
  const size_t first = std::min(task * share, values.size());
  watch.peak->note(values.subspan(first, std::min(share, values.size() - first)));
}

}  // namespace

Executor::Executor(const Plan& plan, const std::vector<const BoundNode*>& nodes, Workers workers)
    : plan_(plan), workers_(std::move(workers)), claimed_(workers_.count()) {
  for (size_t i = 0; i < plan.nodes.size(); ++i) {
    const PlannedNode& planned = plan.nodes[i];
    const ck_kernel* kernel = planned.kernel.chosen->kernel;
    const auto add = [&](void (*function)(const ck_call*), const loops::LoopNest& loops, int64_t round) {
      const int64_t first = phases_.empty() ? 0 : phases_.back().end_task;
      phases_.push_back({.node_index = i,
                         .kernel = kernel,
                         .function = function,
                         .loops = &loops,
                         .node = nodes[i]->abi.get(),
                         .params = planned.kernel.plan.params.data(),
                         .round = round,
                         .first_task = first,
                         .end_task = first + loops.task_count()});
      is_shared_ = is_shared_ || loops.task_count() > 1;
    };
    for (int64_t round = 0; planned.stage_loops && round < planned.kernel.plan.stage_rounds; ++round)
      add(kernel->stage, *planned.stage_loops, round);
    add(kernel->run, planned.loops, 0);
    phases_.back().watches = nodes[i]->watches;
  }
  finishes_.resize(phases_.size());
}

void Executor::run(size_t first_node, size_t end_node, std::byte* scratch) {
  scratch_ = scratch;
  first_phase_ = std::ranges::lower_bound(phases_, first_node, {}, &Phase::node_index) - phases_.begin();
  end_phase_ = std::ranges::lower_bound(phases_, end_node, {}, &Phase::node_index) - phases_.begin();
  if (first_phase_ == end_phase_) return;
  for (Counter& claimed : claimed_) claimed.value = 0;
  done_.value = phases_[first_phase_].first_task;
  if (first_phase_ == 0) start_ = Clock::now();
  if (!is_shared_) return work(0);
  workers_.run([this](int worker) { work(worker); });
}

void Executor::work(int worker) {
  Neighbours near{0, workers_.count()};
  for (const Team::Group& group : workers_.team().groups) {
    if (group.first_worker <= worker) near = {group.first_worker, group.end_worker};
  }
  for (size_t i = first_phase_; i < end_phase_; ++i) {
    take_part(i, worker, near);
    wait_until(done_.value, phases_[i].end_task);
  }
}

std::optional<int64_t> Executor::claim(const Phase& phase, int share) {
  const int64_t tasks = phase.end_task - phase.first_task;
  const int64_t first = phase.first_task + first_task_of_share(tasks, share, workers_.count());
  const int64_t end = phase.first_task + first_task_of_share(tasks, share + 1, workers_.count());
  if (first == end) return std::nullopt;
  std::atomic<int64_t>& claimed = claimed_[share].value;
  for (int64_t seen = claimed.load(std::memory_order_relaxed); seen < end;) {
    const int64_t task = std::max(seen, first);
    if (claimed.compare_exchange_weak(seen, task + 1, std::memory_order_relaxed))
      return task - phase.first_task;
  }
  return std::nullopt;
}

void Executor::take_part(size_t phase_index, int worker, Neighbours near) {
  const Phase& phase = phases_[phase_index];
  std::array<int64_t, loops::max_loops> begin{};
  std::array<int64_t, loops::max_loops> end{};
  std::byte* const workspace = scratch_ + plan_.shared_bytes + worker * plan_.workspace_bytes;
  const ck_call call{sizeof call, phase.node, begin.data(), end.data(),
                     workspace,   scratch_,   phase.params, phase.round};

  int64_t finished = 0;
  for (int turn = 0; turn < workers_.count(); ++turn) {
    const int share = share_in_turn(worker, turn, near, workers_.count());
    while (const std::optional<int64_t> task = claim(phase, share)) {
      if (finished++ == 0 && phase.kernel->enter != nullptr) phase.kernel->enter(phase.node);
      phase.loops->locate(*task, begin.data(), end.data());
      phase.function(&call);
      for (const BoundNode::Watch& watch : phase.watches)
        note_share(watch, *phase.node, *task, phase.end_task - phase.first_task);
    }
  }
  if (finished == 0) return;
  if (phase.kernel->leave != nullptr) phase.kernel->leave();
  if (done_.value.fetch_add(finished, std::memory_order_release) + finished == phase.end_task) {
    finishes_[phase_index] = Clock::now();
  }
}

std::vector<double> Executor::node_seconds() const {
  std::vector<double> seconds(plan_.nodes.size());
  Clock::time_point previous = start_;
  for (size_t i = 0; i < phases_.size(); ++i) {
    const Clock::time_point finish = std::max(previous, finishes_[i]);
    seconds[phases_[i].node_index] += std::chrono::duration<double>(finish - previous).count();
    previous = finish;
  }
  return seconds;
}

}  // namespace ck
