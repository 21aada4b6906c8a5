// The subcommands of ckbench.
#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

#include "cli/command_line.hpp"
#include "runtime/pages.hpp"
#include "runtime/workers.hpp"

namespace ck::cli {

int bench_model(const Arguments& arguments);
int bench_train(const Arguments& arguments);
int bench_kernels(const Arguments& arguments);
int bench_einsum(const Arguments& arguments);
int bench_limits(const Arguments& arguments);

/// What no kernel can beat on this machine. Each reading is the best of a few tries.
class Limits {
 public:
  /// 0 threads asks for the default count.
  explicit Limits(int threads);

  int threads() const { return workers_.count(); }
  /// fp32 multiply-adds on the widest vectors, with no loads.
  double fma_gflops();
  /// Reading memory far larger than the caches, with the best number of streams.
  double read_gb_s();

 private:
  Workers workers_;
  Pages memory_;
};

std::vector<int32_t> random_tokens(int64_t count, int64_t vocab);
/// Of this process, in bytes.
int64_t peak_memory();
/// Such as ", 70% of the limit of 180.0". Empty if no limit was measured.
std::string share_of_limit(double rate, const std::vector<double>& limits);

double seconds_for(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace ck::cli
