#include "service/stepper.hpp"

#include <algorithm>
#include <utility>

namespace ck::serve {

void Stepper::post(std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  changed_.notify_one();
}

void Stepper::stop() {
  const std::lock_guard lock(mutex_);
  stops_ = true;
  changed_.notify_one();
}

bool Stepper::run_tasks(bool waits) {
  std::unique_lock lock(mutex_);
  if (waits) changed_.wait(lock, [this] { return stops_ || !tasks_.empty(); });
  if (stops_) return false;
  const std::vector<std::function<void()>> tasks = std::exchange(tasks_, {});
  lock.unlock();
  for (const std::function<void()>& task : tasks) task();
  return true;
}

void Stepper::run(std::span<const std::unique_ptr<Lane>> lanes) {
  // For each lane, by how many seconds of steps it is ahead of the one that ran last. None saves up while
  // idle.
  std::vector<double> leads(lanes.size());
  std::vector<size_t> busy;
  while (run_tasks(busy.empty())) {
    busy.clear();
    for (size_t i = 0; i < lanes.size(); ++i) {
      if (lanes[i]->prepare()) busy.push_back(i);
    }
    if (busy.empty()) continue;
    const size_t next = *std::ranges::min_element(busy, {}, [&](size_t i) { return leads[i]; });
    const double least = leads[next];
    for (double& lead : leads) lead = std::max(lead - least, 0.0);
    leads[next] = lanes[next]->step(busy.size() > 1);
  }
}

}  // namespace ck::serve
