// Tells Linux where threads run and pages lie. Only speed depends on it.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <array>
#include <cstddef>
#include <optional>
#include <span>

#include "host/topology.hpp"

namespace ck {

class CpuMask {
 public:
  explicit CpuMask(const Cpus& cpus);
  /// Empty if the system does not say.
  static CpuMask of_this_thread();

  Cpus cpus() const;
  /// Whether the calling thread runs on one of them just now.
  bool has_this_thread() const;
  CpuMask operator&(const CpuMask& other) const;
  /// False if the system refuses, as it does an empty mask.
  bool bind(pthread_t thread) const;

 private:
  /// Linux refuses to fill a mask that is smaller than its own, which may be for so many.
  static constexpr int max_cpus = 8192;
  std::array<cpu_set_t, max_cpus / CPU_SETSIZE> sets_{};
};

/// Brings the calling thread to some CPUs, if it is elsewhere and its affinity allows any of them. At the end
/// it has its affinity back. As it then tends to stay where it is, the next visit seldom costs a system call.
class CpuVisit {
 public:
  explicit CpuVisit(const CpuMask& cpus);
  CpuVisit(const CpuVisit&) = delete;
  CpuVisit& operator=(const CpuVisit&) = delete;
  ~CpuVisit();

 private:
  std::optional<CpuMask> before_;
};

Topology::MemoryPolicy memory_policy_of_this_thread();

/// Where the pages that hold `memory` are to lie once they are touched: on one node, or on several in turn.
/// If a node is full, another serves. Returns an errno.
int prefer_nodes(std::span<std::byte> memory, std::span<const int> nodes);

}  // namespace ck
