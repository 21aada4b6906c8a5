// The cores and NUMA nodes of the machine, as far as they bear on where threads and weights go.
#pragma once

#include <vector>

namespace ck {

/// Linux's numbers of logical CPUs, in rising order.
using Cpus = std::vector<int>;

inline constexpr int no_node = -1;

struct Topology {
  struct Core {
    /// Its hardware threads.
    Cpus cpus;
    /// Its NUMA node, if that has memory which the process may use.
    int node = no_node;
    /// Its capacity by Linux's estimate, or else its top frequency. Only ratios matter.
    double speed = 1;
  };

  /// Who says on which node a page lies.
  enum class MemoryPolicy {
    ours,
    /// The process has a policy, as from numactl.
    users,
    /// The system takes none, as in many containers.
    refused,
  };

  std::vector<Core> cores;
  MemoryPolicy memory_policy = MemoryPolicy::ours;

  /// What is left for a thread with this affinity. A CPU that is not known counts as a core of the best kind.
  Topology within(const Cpus& allowed) const;
  /// The nodes of the cores, in rising order, and without `no_node`.
  std::vector<int> nodes() const;
};

/// Asks hwloc, which takes the machine from HWLOC_SYNTHETIC or HWLOC_XMLFILE if one is set. It has no cores
/// if that fails.
Topology read_topology();

/// What the calling thread may use now. The machine is read only once.
Topology usable_topology();

}  // namespace ck
