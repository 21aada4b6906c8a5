#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace ck::serve {

/// Threads for work that must hold up neither the steps nor the connections.
class TaskPool {
 public:
  /// `niceness` is added to that of the threads. At its end, tasks that have not begun are dropped.
  TaskPool(int threads, int niceness);

  /// The task must not throw.
  void post(std::function<void()> task);
  int64_t waiting() const;

 private:
  void work(const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::function<void()>> tasks_;
  std::vector<std::jthread> threads_;
};

}  // namespace ck::serve
