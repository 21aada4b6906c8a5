#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "plan/backend_use.hpp"

namespace ck {

/// Warns, once, if the backend that was asked for by name runs no node. A kernel may take some steps and
/// not others, so it waits until it has seen each kind, or else for its own end. Safe to share among threads.
class DisuseWarning {
 public:
  explicit DisuseWarning(const BackendSet& backends);
  DisuseWarning(const DisuseWarning&) = delete;
  DisuseWarning& operator=(const DisuseWarning&) = delete;
  ~DisuseWarning();

  /// A plan that is about to run.
  void add(const Plan& plan);
  /// The same for a whole step of a model, which is the last kind unless a decoder's other mode is to come.
  void add_whole_step(const Plan& plan);
  /// No other kind of step is to come.
  void settle();

 private:
  std::mutex mutex_;
  std::shared_ptr<const Backend> backend_;
  /// Empty once the matter is settled.
  std::optional<BackendUse> use_;
  bool has_plans_ = false;
  std::set<Mode> modes_;
};

}  // namespace ck
