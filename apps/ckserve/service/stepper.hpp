#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "service/lane.hpp"

namespace ck::serve {

/// Runs the steps of all models on one thread, so that each step has all the cores. The models that have work
/// get equal time.
class Stepper {
 public:
  /// Until stop().
  void run(std::span<const std::unique_ptr<Lane>> lanes);

  /// Any thread may call these. The task is run between two steps, and must not throw.
  void post(std::function<void()> task);
  void stop();

 private:
  /// False once it is to stop.
  bool run_tasks(bool waits);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::function<void()>> tasks_;
  bool stops_ = false;
};

}  // namespace ck::serve
