#include "host/resources.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "host/available_memory.hpp"
#include "host/team.hpp"

namespace ck {
namespace {

// No quota reads as "max" in v2 and as -1 in v1.
int64_t quota_in(const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota <= 0 || period <= 0) return unlimited;
  return std::max<int64_t>(quota / period, 1);
}

// Above memory.high a process is not killed, but held back until it all but stops.
int64_t memory_in(const fs::path& group) {
  int64_t least = unlimited;
  for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    int64_t bytes = 0;
    std::ifstream(group / file) >> bytes;
    if (bytes > 0) least = std::min(least, bytes);
  }
  return least;
}

bool lists(std::string_view names, std::string_view name) {
  return fmt::format(",{},", names).find(fmt::format(",{},", name)) != std::string::npos;
}

// In the table of mounts, a space is written as \040.
std::string without_octal_escapes(std::string text) {
  for (size_t at = 0; (at = text.find('\\', at)) != std::string::npos; ++at) {
    const std::string digits = text.substr(at + 1, 3);
    text.replace(at, 4, 1, static_cast<char>(std::strtol(digits.c_str(), nullptr, 8)));
  }
  return text;
}

struct CgroupMount {
  bool is_v2;
  /// The group that `folder` shows. In a container, that is the container's own.
  fs::path top;
  fs::path folder;
};

std::vector<CgroupMount> cgroup_mounts(const fs::path& root, std::string_view controller) {
  std::vector<CgroupMount> mounts;
  std::ifstream table(root / "proc/self/mountinfo");
  for (std::string line; std::getline(table, line);) {
    std::string top;
    std::string folder;
    std::string type;
    std::string other;
    std::istringstream fields(line);
    fields >> other >> other >> other >> top >> folder;
    while (fields >> other && other != "-") {
    }
    fields >> type;
    const std::string options = line.substr(line.rfind(' ') + 1);
    if (type != "cgroup2" && (type != "cgroup" || !lists(options, controller))) continue;
    mounts.push_back({type == "cgroup2", without_octal_escapes(top),
                      root / fs::path(without_octal_escapes(folder)).relative_path()});
  }
  return mounts;
}

// A limit on any ancestor binds too.
int64_t tightest(const fs::path& root, std::string_view controller, int64_t (*limit_in)(const fs::path&)) {
  int64_t least = unlimited;
  const std::vector<CgroupMount> mounts = cgroup_mounts(root, controller);
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, path);) {
    for (const auto& [is_v2, top, folder] : mounts) {
      if (is_v2 ? !controllers.empty() : !lists(controllers, controller)) continue;
      const fs::path below = fs::path(path).lexically_relative(top);
      if (below.empty() || *below.begin() == "..") continue;
      fs::path group = folder;
      least = std::min(least, limit_in(group));
      for (const fs::path& part : below) least = std::min(least, limit_in(group /= part));
    }
  }
  return least;
}

int64_t soft_limit(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return static_cast<int64_t>(std::min<rlim_t>(limit.rlim_cur, unlimited));
}

std::atomic<int64_t> taken_bytes = 0;

}  // namespace

int64_t available_memory() {
  int64_t mapped = 0;
  int64_t resident = 0;
  int64_t data = 0;
  int64_t other = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> other >> other >> other >> data;
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t physical = std::min<int64_t>(sysconf(_SC_PHYS_PAGES) * page, cgroup_memory_limit());
  return std::max<int64_t>(
      0, std::min({physical - std::max(resident * page, taken_bytes.load()),
                   soft_limit(RLIMIT_AS) - mapped * page, soft_limit(RLIMIT_DATA) - data * page}));
}

int64_t cgroup_cpu_quota(const fs::path& root) { return tightest(root, "cpu", quota_in); }
int64_t cgroup_memory_limit(const fs::path& root) { return tightest(root, "memory", memory_in); }

int default_thread_count(const fs::path& root) {
  return useful_threads(usable_topology(), cgroup_cpu_quota(root));
}

void count_as_taken(int64_t bytes) { taken_bytes += bytes; }

void check_that_it_fits(std::string_view job, std::initializer_list<MemoryUse> uses,
                        std::string_view advice) {
  int64_t needed = 0;
  for (const MemoryUse& use : uses) needed += use.bytes;
  const int64_t available = available_memory();
  if (needed <= available) return;
  std::vector<std::string> parts;
  for (const auto& [name, bytes] : uses) {
    if (bytes != 0) parts.push_back(fmt::format("{} of {}", format_bytes(bytes), name));
  }
  throw OutOfMemory(fmt::format("{} needs {} ({}), but {} of memory is available{}{}", job,
                                format_bytes(needed), fmt::join(parts, ", "), format_bytes(available),
                                advice.empty() ? "" : "; ", advice));
}

}  // namespace ck
