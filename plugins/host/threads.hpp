#pragma once

#include <optional>

#include "support/file.hpp"

namespace ck {

/// The least of the physical cores that this process may run on and its cgroup's CPU quota.
/// More threads than that would only take time from each other.
int default_thread_count();

/// The tightest quota, cgroup v1 or v2, in whole CPUs and at least 1. `root` stands for "/".
std::optional<int> cgroup_cpu_quota(const fs::path& root = "/");

}  // namespace ck
