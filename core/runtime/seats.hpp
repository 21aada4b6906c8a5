#pragma once

#include <array>
#include <atomic>

#include "host/team.hpp"
#include "runtime/workers.hpp"

namespace ck {

/// Hands out the workers' numbers for one step, but for 0, which is the caller's. TBB gives a task to any
/// thread, so each asks here for a number whose share lies on its node.
class Seats {
 public:
  explicit Seats(const Team& team) : groups_(team.groups) { taken_[0] = 1; }

  /// A number of that group, or if it has none left, of a later one. There are `threads` - 1 in all.
  int take(size_t group) {
    for (;; group = (group + 1) % groups_.size()) {
      const int worker = groups_[group].first_worker + taken_[group].fetch_add(1, std::memory_order_relaxed);
      if (worker < groups_[group].end_worker) return worker;
    }
  }

 private:
  const std::vector<Team::Group>& groups_;
  std::array<std::atomic<int>, max_threads> taken_{};
};

}  // namespace ck
