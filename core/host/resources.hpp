// How much of the machine this process may use.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string_view>

#include "support/error.hpp"
#include "support/file.hpp"

namespace ck {

/// One for each useful core that this thread may run on, within the cgroup's CPU quota.
/// More threads than that would only take time from each other. `root` stands for "/".
int default_thread_count(const fs::path& root = "/");
/// `wanted`, or for 0 the default.
inline int thread_count(int wanted) { return wanted == 0 ? default_thread_count() : wanted; }

/// Counts memory as taken from when it is mapped, as the system does so only once it is touched.
/// Negative bytes give it back.
void count_as_taken(int64_t bytes);

struct MemoryUse {
  const char* name;
  int64_t bytes;
};

class OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// Throws OutOfMemory, saying how much `job` needs and for what, unless all of that is available
/// within the machine's memory, the cgroup's limit, `ulimit -v` and `ulimit -d`.
void check_that_it_fits(std::string_view job, std::initializer_list<MemoryUse> uses,
                        std::string_view advice = {});

inline constexpr int64_t unlimited = std::numeric_limits<int64_t>::max();

/// The tightest limits of cgroup v1 or v2: whole CPUs, at least 1, and bytes. `root` stands for "/".
int64_t cgroup_cpu_quota(const fs::path& root = "/");
int64_t cgroup_memory_limit(const fs::path& root = "/");

}  // namespace ck
