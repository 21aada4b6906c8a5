#pragma once

#include <chrono>

#include "runtime/pages.hpp"
#include "runtime/roof.hpp"
#include "runtime/workers.hpp"

namespace ck::cli {

double seconds_for(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// What no kernel can beat on this machine. Each reading is the best of a few tries.
class Limits {
 public:
  /// 0 threads asks for the default count.
  explicit Limits(int threads) : workers_(threads) {}

  int threads() const { return workers_.count(); }
  /// Multiply-adds on the widest vectors or tiles, with no loads. 0 if the CPU has none of that kind.
  double peak(double Roof::* which);
  /// Every peak.
  Roof peaks();
  /// Those, and reading memory far larger than the caches, with the best number of streams.
  Roof roof();
  /// For work that is repeated, and so reads from whichever cache holds its bytes. This takes milliseconds:
  /// call it between the runs, and keep the least.
  Bound warm_bound(const Work& work);

 private:
  double read_gb_s();
  double warm_read_gb_s(int64_t bytes);

  Workers workers_;
  Pages memory_;
  Pages warm_memory_;
  int64_t warm_bytes_ = 0;
};

}  // namespace ck::cli
