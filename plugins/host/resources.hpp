// How much of the machine this process may use.
#pragma once

#include <cstdint>
#include <limits>

#include "support/file.hpp"

namespace ck {

/// The least of the physical cores that this process may run on and its cgroup's CPU quota.
/// More threads than that would only take time from each other.
int default_thread_count();

/// The least of the machine's memory, the cgroup's limit and the limit on address space.
int64_t memory_limit();

inline constexpr int64_t unlimited = std::numeric_limits<int64_t>::max();

/// The tightest limits of cgroup v1 or v2: whole CPUs, at least 1, and bytes. `root` stands for "/".
int64_t cgroup_cpu_quota(const fs::path& root = "/");
int64_t cgroup_memory_limit(const fs::path& root = "/");

}  // namespace ck
