#include "host/threads.hpp"

#include <sched.h>

#include <algorithm>
#include <climits>
#include <fstream>
#include <set>
#include <string>

#include <fmt/core.h>

namespace ck {
namespace {

int physical_cores_allowed() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    std::string siblings = std::to_string(cpu);
    std::ifstream(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)) >>
        siblings;
    cores.insert(siblings);
  }
  return static_cast<int>(cores.size());
}

// No quota reads as "max" in v2 and as -1 in v1.
int quota_in(const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota <= 0 || period <= 0) return INT_MAX;
  return static_cast<int>(std::clamp<int64_t>(quota / period, 1, INT_MAX));
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const fs::path& root) {
  int tightest = INT_MAX;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // A quota on any ancestor binds too, and in a container only the mount's root may exist.
    fs::path group = root / "sys/fs/cgroup" / controllers;
    tightest = std::min(tightest, quota_in(group));
    for (const fs::path& part : fs::path(path).relative_path()) {
      group /= part;
      tightest = std::min(tightest, quota_in(group));
    }
  }
  return tightest == INT_MAX ? std::nullopt : std::optional(tightest);
}

int default_thread_count() {
  return std::min(physical_cores_allowed(), cgroup_cpu_quota().value_or(INT_MAX));
}

}  // namespace ck
