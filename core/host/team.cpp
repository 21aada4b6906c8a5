#include "host/team.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <span>

#include <fmt/format.h>

namespace ck {
namespace {

using Cores = std::vector<Topology::Core>;

// Speeds are parts of the fastest core's. Favoured cores boost up to a tenth higher than others of their
// kind.
constexpr double least_speed_in_kind = 0.85;
// Efficiency cores have about 0.75, low-power ones 0.5 and Arm's little ones less.
constexpr double least_useful_speed = 0.6;
constexpr double least_gain_from_slow_cores = 1.25;
// With fewer, the same nodes would get much more than their part of every process's threads.
constexpr int least_threads_per_node = 2;

Cpus cpus_of(const Cores& cores) {
  Cpus cpus;
  for (const Topology::Core& core : cores) cpus.insert(cpus.end(), core.cpus.begin(), core.cpus.end());
  std::ranges::sort(cpus);
  return cpus;
}

/// Empty unless the weights can then lie on several nodes.
std::vector<Team::Group> groups_by_node(const Cores& cores, int threads) {
  std::map<int, Cores> by_node;
  for (const Topology::Core& core : cores) by_node[core.node].push_back(core);
  const int64_t total = std::ssize(cores);
  if (threads < std::min(least_threads_per_node * std::ssize(by_node), total)) return {};
  std::vector<Team::Group> groups;
  int64_t dealt = 0;
  for (const auto& [node, own] : by_node) {
    dealt += std::ssize(own);
    const int first = groups.empty() ? 0 : groups.back().end_worker;
    const auto end = static_cast<int>((threads * dealt + total / 2) / total);
    if (end > first) groups.push_back({first, end, cpus_of(own), node});
  }
  const auto has_memory = [](const Team::Group& group) { return group.node != no_node; };
  if (std::ranges::count_if(groups, has_memory) < 2) return {};
  return groups;
}

/// As in "0-3,8".
std::string as_ranges(std::span<const int> numbers) {
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(numbers[first])
                                   : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  return fmt::format("{}", fmt::join(ranges, ","));
}

const char* describe_placement(const Topology& topology, const Team& team) {
  if (team.spans_nodes()) return "each thread's share of the weights lies on its node";
  switch (topology.memory_policy) {
    case Topology::MemoryPolicy::users:
      return "weights follow the memory policy of the process";
    case Topology::MemoryPolicy::refused:
      return "weights are not placed, as the system refuses memory policies";
    default:
      return "weights are not placed for so few threads";
  }
}

}  // namespace

std::vector<Cores> kinds_of_cores(const Topology& topology) {
  Cores cores = topology.cores;
  std::ranges::stable_sort(cores, std::greater(), &Topology::Core::speed);
  std::vector<Cores> kinds;
  for (Topology::Core& core : cores) {
    if (kinds.empty() || core.speed < least_speed_in_kind * kinds.back().front().speed) kinds.emplace_back();
    kinds.back().push_back(std::move(core));
  }
  return kinds;
}

// A prompt's many tasks even out any speeds. But a token's step often has one task for each thread, and then
// goes at the pace of the slowest. So slow cores count only if there are enough to gain even at that pace.
int useful_threads(const Topology& topology, int64_t cpu_quota) {
  const std::vector<Cores> kinds = kinds_of_cores(topology);
  int64_t cores = 0;
  int64_t useful = 1;
  double best_pace = 0;
  for (const Cores& kind : kinds) {
    cores = std::min(cores + std::ssize(kind), cpu_quota);
    const double speed = kind.front().speed / kinds.front().front().speed;
    const double pace = static_cast<double>(cores) * speed;
    if (speed < least_useful_speed && pace < least_gain_from_slow_cores * best_pace) continue;
    useful = std::max(useful, cores);
    best_pace = std::max(best_pace, pace);
  }
  return static_cast<int>(useful);
}

Team choose_team(const Topology& topology, int threads) {
  Team team{threads};
  // Linux gives a lone busy thread a fast core, and its pages are near.
  if (threads == 1) return team;
  Cores used;
  for (const Cores& kind : kinds_of_cores(topology)) {
    if (std::ssize(used) < threads) used.insert(used.end(), kind.begin(), kind.end());
  }
  if (topology.memory_policy == Topology::MemoryPolicy::ours) team.groups = groups_by_node(used, threads);
  if (team.groups.empty() && used.size() < topology.cores.size()) team.groups = {{0, threads, cpus_of(used)}};
  return team;
}

std::string describe_team(const Topology& topology, const Team& team) {
  const std::vector<Cores> kinds = kinds_of_cores(topology);
  std::vector<std::string> cores;
  for (const Cores& kind : kinds) {
    cores.push_back(fmt::format("{} (CPUs {})", kind.size(), as_ranges(cpus_of(kind))));
    if (cores.size() > 1)
      cores.back() += fmt::format(" at {:.0f}% of the speed", 100 * kind[0].speed / kinds[0][0].speed);
  }
  std::string text = fmt::format("Cores: {}\n", fmt::join(cores, ", "));
  if (const std::vector<int> nodes = topology.nodes(); nodes.size() > 1)
    text += fmt::format("NUMA nodes: {}; {}\n", as_ranges(nodes), describe_placement(topology, team));
  text += fmt::format("Threads: {}{}\n", team.threads, team.groups.empty() ? ", not bound" : "");
  for (const auto& [first, end, cpus, node] : team.groups) {
    text += fmt::format("  {} on CPUs {}{}\n", end - first, as_ranges(cpus),
                        node == no_node ? "" : fmt::format(", node {}", node));
  }
  return text;
}

}  // namespace ck
