#include "host/topology.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <set>
#include <string_view>

#include <hwloc.h>

#include "host/binding.hpp"

namespace ck {
namespace {

using Hwloc = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

Hwloc start_hwloc() {
  hwloc_topology_t started = nullptr;
  const bool has_started = hwloc_topology_init(&started) == 0;
  return {has_started ? started : nullptr, hwloc_topology_destroy};
}

// A node has the CPUs of the package, die or group that it hangs from, so those stay.
bool load_cores_and_nodes(hwloc_topology_t hwloc) {
  hwloc_topology_set_all_types_filter(hwloc, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_type_filter(hwloc, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
  for (const hwloc_obj_type_t type : {HWLOC_OBJ_PACKAGE, HWLOC_OBJ_DIE, HWLOC_OBJ_GROUP})
    hwloc_topology_set_type_filter(hwloc, type, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
  // A cpuset may grow later, and affinity tells what it allows. To ask CPUID, hwloc would move this thread.
  hwloc_topology_set_flags(hwloc, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED |
                                      HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING |
                                      HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS);
  return hwloc_topology_load(hwloc) == 0;
}

Cpus cpus_in(hwloc_const_cpuset_t set) {
  Cpus cpus;
  for (int cpu = -1; (cpu = hwloc_bitmap_next(set, cpu)) >= 0;) cpus.push_back(cpu);
  return cpus;
}

// hwloc gives a node of memory alone, such as HBM or CXL, the CPUs that are near. Their own node has no
// more CPUs than that one, and a lower number.
int node_of(hwloc_topology_t hwloc, int cpu) {
  const auto rank = [](hwloc_obj_t node) {
    return std::pair(hwloc_bitmap_weight(node->cpuset), node->os_index);
  };
  hwloc_obj_t own = nullptr;
  for (hwloc_obj_t node = nullptr;
       (node = hwloc_get_next_obj_by_type(hwloc, HWLOC_OBJ_NUMANODE, node)) != nullptr;) {
    if (hwloc_bitmap_isset(node->cpuset, cpu) != 0 && (own == nullptr || rank(node) < rank(own))) own = node;
  }
  const bool is_usable = own != nullptr && own->attr->numanode.local_memory > 0 &&
                         hwloc_bitmap_isset(hwloc_topology_get_allowed_nodeset(hwloc), own->os_index) != 0;
  return is_usable ? static_cast<int>(own->os_index) : no_node;
}

/// 0 if the core's kind does not have it.
double measure_of(hwloc_topology_t hwloc, hwloc_const_cpuset_t core, std::string_view name) {
  const int kind = hwloc_cpukinds_get_by_cpuset(hwloc, core, 0);
  unsigned count = 0;
  hwloc_info_s* infos = nullptr;
  if (kind < 0 || hwloc_cpukinds_get_info(hwloc, kind, nullptr, nullptr, &count, &infos, 0) != 0) return 0;
  for (unsigned i = 0; i < count; ++i) {
    if (infos[i].name == name) return static_cast<double>(std::strtol(infos[i].value, nullptr, 10));
  }
  return 0;
}

// By the first measure that all cores have, and in which they differ. On x86 most capacities are the same.
std::vector<double> speeds_of(hwloc_topology_t hwloc, const std::vector<hwloc_const_cpuset_t>& cores) {
  std::vector<double> speeds(cores.size());
  for (const char* name : {"LinuxCapacity", "FrequencyMaxMHz"}) {
    for (size_t i = 0; i < cores.size(); ++i) speeds[i] = measure_of(hwloc, cores[i], name);
    const auto [least, most] = std::ranges::minmax(speeds);
    if (least > 0 && least < most) return speeds;
  }
  std::ranges::fill(speeds, 1);
  return speeds;
}

}  // namespace

Topology Topology::within(const Cpus& allowed) const {
  Topology left{.memory_policy = memory_policy};
  std::set<int> unknown(allowed.begin(), allowed.end());
  double best = 1;
  for (const Core& core : cores) {
    Core part{.node = core.node, .speed = core.speed};
    for (const int cpu : core.cpus) {
      if (unknown.erase(cpu) != 0) part.cpus.push_back(cpu);
    }
    if (!part.cpus.empty()) left.cores.push_back(std::move(part));
    best = std::max(best, core.speed);
  }
  for (const int cpu : unknown) left.cores.push_back({.cpus = {cpu}, .speed = best});
  return left;
}

std::vector<int> Topology::nodes() const {
  std::set<int> found;
  for (const Core& core : cores) found.insert(core.node);
  found.erase(no_node);
  return {found.begin(), found.end()};
}

Topology read_topology() {
  const Hwloc hwloc = start_hwloc();
  if (!hwloc || !load_cores_and_nodes(hwloc.get())) return {};
  std::vector<hwloc_const_cpuset_t> cores;
  for (hwloc_obj_t cpu = nullptr;
       (cpu = hwloc_get_next_obj_by_type(hwloc.get(), HWLOC_OBJ_PU, cpu)) != nullptr;) {
    hwloc_obj_t core = cpu->parent->type == HWLOC_OBJ_CORE ? cpu->parent : cpu;
    if (cores.empty() || cores.back() != core->cpuset) cores.push_back(core->cpuset);
  }
  const std::vector<double> speeds = speeds_of(hwloc.get(), cores);
  Topology topology;
  for (size_t i = 0; i < cores.size(); ++i)
    topology.cores.push_back(
        {cpus_in(cores[i]), node_of(hwloc.get(), hwloc_bitmap_first(cores[i])), speeds[i]});
  return topology;
}

Topology usable_topology() {
  // Never destroyed: other threads may still make sessions as the process ends.
  static const Topology* const machine = new Topology(read_topology());
  Topology usable = machine->within(CpuMask::of_this_thread().cpus());
  if (usable.nodes().size() > 1) usable.memory_policy = memory_policy_of_this_thread();
  return usable;
}

}  // namespace ck
