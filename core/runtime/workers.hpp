#pragma once

#include <functional>
#include <memory>

#include "host/team.hpp"

namespace ck {

inline constexpr int max_threads = 1024;

/// The calling thread, and its helpers. All Workers of one team share those, and they end with the last.
class Workers {
 public:
  /// 0 asks for the default thread count. If the system refuses a thread, fewer do the work, with a
  /// warning; but for a count above the default it is an error.
  explicit Workers(int count);
  explicit Workers(const Team& team);

  int count() const { return team_->threads; }
  const Team& team() const { return *team_; }

  /// Calls `work` once for each worker number, 0 on this thread, and returns when all have. The calls have
  /// this thread's floating-point modes. They need not overlap, so none may wait for another to start.
  /// Each runs on the CPUs of its group, if a thread there is free. This one keeps its affinity.
  void run(const std::function<void(int worker)>& work) const;

 private:
  class Crew;
  std::shared_ptr<const Team> team_;
  /// Null for one thread.
  std::shared_ptr<Crew> crew_;
};

}  // namespace ck
