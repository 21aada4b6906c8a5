#pragma once

#include <chrono>

#include "runtime/pages.hpp"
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
  /// fp32 multiply-adds on the widest vectors, with no loads.
  double fma_gflops();
  /// Reading memory far larger than the caches, with the best number of streams.
  double read_gb_s();

 private:
  Workers workers_;
  Pages memory_;
};

}  // namespace ck::cli
