#include "runtime/executor.hpp"

#include <array>
#include <thread>

namespace ck {
namespace {

using namespace std::chrono_literals;

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

// Most waits last microseconds. A longer one may mean that the thread waited for has lost its core,
// so the waiter gives up its own. The bounds are times, as a spin's length varies among CPUs.
void wait_until(const std::atomic<int64_t>& counter, int64_t target) {
  const auto reached = [&] { return counter.load(std::memory_order_acquire) == target; };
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

}  // namespace

Executor::Executor(const Plan& plan, const std::vector<const ck_node*>& nodes, Workers& workers)
    : plan_(plan),
      workers_(workers),
      scratch_(plan.shared_bytes + workers.count() * plan.workspace_bytes, Pages::Size::huge) {
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const Step& step = plan.steps[i];
    const ck_kernel* kernel = step.kernel.chosen->kernel;
    const auto add = [&](void (*function)(const ck_call*), const loops::LoopNest& loops) {
      Phase& phase = phases_.emplace_back();
      phase.work = {i, kernel, function, &loops, nodes[i], step.kernel.plan.params.data()};
    };
    if (step.stage_loops) add(kernel->stage, *step.stage_loops);
    add(kernel->run, step.loops);
  }
}

void Executor::run() {
  for (Phase& phase : phases_) {
    phase.claimed.store(0, std::memory_order_relaxed);
    phase.done.store(0, std::memory_order_relaxed);
  }
  start_ = Clock::now();
  workers_.run([this](int worker) { work(worker); });
}

void Executor::work(int worker) {
  std::byte* workspace = scratch_.data() + plan_.shared_bytes + worker * plan_.workspace_bytes;
  for (Phase& phase : phases_) {
    take_part(phase, workspace);
    wait_until(phase.done, phase.work.loops->task_count());
  }
}

void Executor::take_part(Phase& phase, std::byte* workspace) const {
  const Work& work = phase.work;
  const int64_t tasks = work.loops->task_count();
  const auto claim = [&] { return phase.claimed.fetch_add(1, std::memory_order_relaxed); };
  int64_t task = claim();
  if (task >= tasks) return;

  std::array<int64_t, loops::max_loops> begin{};
  std::array<int64_t, loops::max_loops> end{};
  const ck_call call{sizeof call, work.node,       begin.data(), end.data(),
                     workspace,   scratch_.data(), work.params};
  if (work.kernel->enter != nullptr) work.kernel->enter(work.node);
  int64_t finished = 0;
  for (; task < tasks; task = claim(), ++finished) {
    work.loops->locate(task, begin.data(), end.data());
    work.function(&call);
  }
  if (work.kernel->leave != nullptr) work.kernel->leave();
  if (phase.done.fetch_add(finished, std::memory_order_release) + finished == tasks)
    phase.finish = Clock::now();
}

std::vector<double> Executor::step_seconds() const {
  std::vector<double> seconds(plan_.steps.size());
  Clock::time_point previous = start_;
  for (const Phase& phase : phases_) {
    const Clock::time_point finish = std::max(previous, phase.finish);
    seconds[phase.work.step] += std::chrono::duration<double>(finish - previous).count();
    previous = finish;
  }
  return seconds;
}

}  // namespace ck
