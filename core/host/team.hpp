// How many threads work, and where. Each decision is a function of its arguments alone.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "host/topology.hpp"

namespace ck {

/// The cores by kind, fastest first. Those that differ a little in speed are of one kind.
std::vector<std::vector<Topology::Core>> kinds_of_cores(const Topology& topology);

/// One for each core that is worth having, but no more than `cpu_quota`, and at least 1.
int useful_threads(const Topology& topology, int64_t cpu_quota);

/// Workers are bound to sets of cores, never to single ones, so that Linux can still keep processes apart.
struct Team {
  /// Workers with neighbouring numbers, and so with neighbouring shares of each weight.
  struct Group {
    int first_worker;
    int end_worker;
    Cpus cpus;
    /// Where its shares lie.
    int node = no_node;

    auto operator<=>(const Group&) const = default;
  };

  int threads = 1;
  /// All the workers, in order. It is empty if they may run anywhere.
  std::vector<Group> groups;

  bool spans_nodes() const { return groups.size() > 1; }
  auto operator<=>(const Team&) const = default;
};

/// Takes the fastest kinds of core that have room for the threads, and deals those out to the nodes in
/// proportion to their cores.
Team choose_team(const Topology& topology, int threads);

/// For people: a few lines on the cores, and on where the team's threads and the weights go.
std::string describe_team(const Topology& topology, const Team& team);

}  // namespace ck
