// Machines are made with hwloc, saved as XML, and read as the real one is.
#include "host/topology.hpp"

#include <unistd.h>

#include <numeric>
#include <random>

#include <hwloc.h>

#include "helpers/testing.hpp"
#include "host/binding.hpp"
#include "host/resources.hpp"
#include "host/team.hpp"

namespace ck::test {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap bitmap_of(const char* list) {
  Bitmap set(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  hwloc_bitmap_list_sscanf(set.get(), list);
  return set;
}

Cpus cpus_from(int first, int end) {
  Cpus cpus(end - first);
  std::iota(cpus.begin(), cpus.end(), first);
  return cpus;
}

struct Machine {
  struct Measure {
    const char* cpus;
    std::string name;
    std::string value;
  };

  const char* synthetic;
  /// The CPUs that exist. Leaving some out gives cores without SMT.
  const char* present = "0-";
  std::vector<Measure> measures;
  /// As a cpuset's `mems`.
  const char* allowed_nodes = "0-";

  Topology read() {
    const TempDir folder;
    const fs::path file = folder.path() / "machine.xml";
    hwloc_topology_t made = nullptr;
    hwloc_topology_init(&made);
    hwloc_topology_set_flags(made, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    BOOST_TEST_REQUIRE(hwloc_topology_set_synthetic(made, synthetic) == 0);
    hwloc_topology_load(made);
    hwloc_topology_restrict(made, bitmap_of(present).get(), 0);
    hwloc_topology_allow(made, nullptr, bitmap_of(allowed_nodes).get(), HWLOC_ALLOW_FLAG_CUSTOM);
    for (auto& [cpus, name, value] : measures) {
      hwloc_info_s info{name.data(), value.data()};
      hwloc_cpukinds_register(made, bitmap_of(cpus).get(), -1, 1, &info, 0);
    }
    hwloc_topology_export_xml(made, file.c_str(), 0);
    hwloc_topology_destroy(made);
    const ScopedEnv source("HWLOC_XMLFILE", file.c_str());
    return read_topology();
  }
};

constexpr const char* top_mhz = "FrequencyMaxMHz";
constexpr const char* capacity = "LinuxCapacity";

int usual_threads(const Topology& topology) { return useful_threads(topology, unlimited); }

/// The last lines of the description, from the count of threads on.
std::string seating(const Topology& topology, int threads) {
  const std::string text = describe_team(topology, choose_team(topology, threads));
  return text.substr(text.find("Threads: ") + 9);
}

Topology random_topology(std::mt19937& random) {
  Topology topology;
  const std::array speeds{1024.0, 1000.0, 780.0, 500.0, 250.0};
  const size_t kinds = 1 + random() % speeds.size();
  const int nodes = 1 + static_cast<int>(random() % 5);
  const int first_node = random() % 4 == 0 ? no_node : 0;
  int cpu = 0;
  for (size_t cores = 1 + random() % 40; cores > 0; --cores) {
    const int first = std::exchange(cpu, cpu + 1 + static_cast<int>(random() % 2));
    topology.cores.push_back(
        {cpus_from(first, cpu), first_node + static_cast<int>(random() % nodes), speeds[random() % kinds]});
  }
  return topology;
}

void check_groups(const Topology& topology, const Team& team) {
  int next_worker = 0;
  int last_node = no_node - 1;
  int cores_used = 0;
  for (const auto& [first, end, cpus, node] : team.groups) {
    BOOST_TEST((first == next_worker && end > first && node > last_node));
    int cores = 0;
    for (const Topology::Core& core : topology.cores) {
      if (!std::ranges::includes(cpus, core.cpus)) continue;
      ++cores;
      BOOST_TEST((!team.spans_nodes() || core.node == node));
    }
    // No core gets two threads while there are enough.
    BOOST_TEST((end - first <= cores || team.threads > std::ssize(topology.cores)));
    next_worker = end;
    last_node = node;
    cores_used += cores;
  }
  BOOST_TEST(next_worker == team.threads);
  BOOST_TEST((team.spans_nodes() || cores_used < std::ssize(topology.cores)));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(topologies)

BOOST_AUTO_TEST_CASE(one_kind_of_core_on_one_node_gets_a_thread_each_and_no_binding) {
  const Topology smt = Machine{"package:1 l3:2 core:4 pu:2"}.read();
  BOOST_TEST(usual_threads(smt) == 8);
  BOOST_TEST(useful_threads(smt, 3) == 3);
  for (const int threads : {1, 2, 8, 16, 40}) BOOST_TEST(choose_team(smt, threads).groups.empty());
}

BOOST_AUTO_TEST_CASE(alder_lake_uses_all_cores_and_the_fast_ones_first) {
  const Topology i9 = Machine{
      "core:16 pu:2",
      "0-16,18,20,22,24,26,28,30",
      {{"0-3", top_mhz, "5200"},
       {"4-15", top_mhz, "5100"},
       {"16-30", top_mhz, "3900"},
       {"0-30", capacity,
        "1024"}}}.read();
  BOOST_TEST(usual_threads(i9) == 16);
  BOOST_TEST(seating(i9, 16) == "16, not bound\n");
  BOOST_TEST(seating(i9, 9) == "9, not bound\n");
  BOOST_TEST(seating(i9, 8) == "8\n  8 on CPUs 0-15\n");
  BOOST_TEST(seating(i9, 2) == "2\n  2 on CPUs 0-15\n");
  BOOST_TEST(seating(i9.within({16, 18, 20}), 2) == "2, not bound\n");
}

BOOST_AUTO_TEST_CASE(meteor_lake_leaves_out_its_low_power_cores) {
  const Topology ultra =
      Machine{"core:16 pu:2",
              "0-12,14,16,18,20,22,24,26,28,30",
              {{"0-11", top_mhz, "4500"}, {"12-26", top_mhz, "3600"}, {"28-30", top_mhz, "2500"}}}
          .read();
  BOOST_TEST(usual_threads(ultra) == 14);
  BOOST_TEST(seating(ultra, 14) == "14\n  14 on CPUs 0-12,14,16,18,20,22,24,26\n");
  BOOST_TEST(seating(ultra, 16) == "16, not bound\n");
  BOOST_TEST(contains(describe_team(ultra, {}), "Cores: 6 (CPUs 0-11), 8 (CPUs 12,"));
  BOOST_TEST(contains(describe_team(ultra, {}), "2 (CPUs 28,30) at 56% of the speed\n"));
}

BOOST_AUTO_TEST_CASE(little_arm_cores_count_only_where_they_are_most_of_the_chip) {
  const Topology phone = Machine{
      "core:8 pu:1",
      "0-",
      {{"0-3", capacity, "280"},
       {"4-6", capacity, "820"},
       {"7", capacity, "1024"},
       {"0-3", top_mhz, "2000"},
       {"4-7", top_mhz,
        "2800"}}}.read();
  BOOST_TEST(kinds_of_cores(phone).size() == 3);
  BOOST_TEST(usual_threads(phone) == 4);
  BOOST_TEST(seating(phone, 4) == "4\n  4 on CPUs 4-7\n");
  BOOST_TEST(usual_threads(phone.within({0, 1, 2, 3})) == 4);
  Machine board{"core:8 pu:1", "0-", {{"0-5", capacity, "450"}, {"6-7", capacity, "1024"}}};
  BOOST_TEST(usual_threads(board.read()) == 8);
  BOOST_TEST(useful_threads(board.read(), 3) == 2);
}

BOOST_AUTO_TEST_CASE(cores_that_only_boost_higher_are_no_kind_of_their_own) {
  const Topology favoured =
      Machine{"core:8 pu:2",
              "0-",
              {{"0-3", top_mhz, "5750"}, {"4-9", top_mhz, "5500"}, {"10-15", top_mhz, "5050"}}}
          .read();
  BOOST_TEST(usual_threads(favoured) == 8);
  BOOST_TEST(seating(favoured, 2) == "2, not bound\n");
  const Topology half_known = Machine{"core:4 pu:1", "0-", {{"0-1", top_mhz, "3000"}}}.read();
  BOOST_TEST(kinds_of_cores(half_known).size() == 1);
}

BOOST_AUTO_TEST_CASE(two_sockets_share_the_threads_unless_a_policy_is_set_or_refused) {
  Topology server = Machine{"package:2 [numa(memory=8GB)] core:8 pu:2(indexes=2*16:1*2)"}.read();
  BOOST_TEST(usual_threads(server) == 16);
  BOOST_TEST(seating(server, 16) == "16\n  8 on CPUs 0-7,16-23, node 0\n  8 on CPUs 8-15,24-31, node 1\n");
  BOOST_TEST(seating(server, 5) == "5\n  3 on CPUs 0-7,16-23, node 0\n  2 on CPUs 8-15,24-31, node 1\n");
  BOOST_TEST(seating(server, 3) == "3, not bound\n");
  for (const auto policy : {Topology::MemoryPolicy::users, Topology::MemoryPolicy::refused}) {
    server.memory_policy = policy;
    BOOST_TEST(seating(server, 16) == "16, not bound\n");
  }
}

BOOST_AUTO_TEST_CASE(sub_numa_clusters_are_nodes_too) {
  BOOST_TEST(seating(Machine{"package:2 l3:1 group:2 [numa(memory=8GB)] core:3 pu:1"}.read(), 12) ==
             "12\n  3 on CPUs 0-2, node 0\n  3 on CPUs 3-5, node 1\n"
             "  3 on CPUs 6-8, node 2\n  3 on CPUs 9-11, node 3\n");
}

BOOST_AUTO_TEST_CASE(a_node_of_memory_alone_gets_nothing) {
  BOOST_TEST(seating(Machine{"package:1 [numa(memory=8GB)] [numa(memory=8GB)] core:4 pu:1"}.read(), 4) ==
             "4, not bound\n");
  const Topology far = Machine{"[numa(memory=8GB)] package:2 [numa(memory=8GB)] core:2 pu:1"}.read();
  BOOST_TEST(far.nodes().size() == 2);
  BOOST_TEST(choose_team(far, 4).groups.size() == 2);
  BOOST_TEST(Machine{"package:2 [numa(memory=8GB)] [numa(memory=8GB)] core:2 pu:1"}.read().nodes() ==
             (std::vector{0, 2}));
}

BOOST_AUTO_TEST_CASE(a_cpuset_limits_both_cores_and_nodes) {
  Machine machine{"package:3 [numa(memory=8GB)] core:4 pu:2"};
  const Topology whole = machine.read();
  BOOST_TEST(seating(whole.within(cpus_from(8, 16)), 4) == "4, not bound\n");
  const Topology uneven = whole.within({0, 1, 2, 4, 23});
  BOOST_TEST(usual_threads(uneven) == 4);
  BOOST_TEST(seating(uneven, 4) == "4\n  3 on CPUs 0-2,4, node 0\n  1 on CPUs 23, node 2\n");
  machine.allowed_nodes = "0,2";
  BOOST_TEST(seating(machine.read(), 12) ==
             "12\n  4 on CPUs 8-15\n  4 on CPUs 0-7, node 0\n  4 on CPUs 16-23, node 2\n");
  machine.allowed_nodes = "1";
  BOOST_TEST(seating(machine.read(), 12) == "12, not bound\n");
}

BOOST_AUTO_TEST_CASE(cpus_that_hwloc_did_not_find_are_cores_all_the_same) {
  BOOST_TEST(usual_threads(Topology().within({3, 4, 9})) == 3);
  BOOST_TEST(usual_threads(Topology()) == 1);
  BOOST_TEST(choose_team(Topology(), 4).groups.empty());
}

BOOST_AUTO_TEST_CASE(reading_the_machine_leaves_the_thread_where_it_was) {
  const Cpus allowed = CpuMask::of_this_thread().cpus();
  const Topology machine = read_topology();
  BOOST_TEST(CpuMask::of_this_thread().cpus() == allowed);
  Cpus found;
  for (const Topology::Core& core : machine.cores)
    found.insert(found.end(), core.cpus.begin(), core.cpus.end());
  std::ranges::sort(found);
  BOOST_TEST(std::ranges::includes(found, allowed));
}

BOOST_AUTO_TEST_CASE(any_team_seats_each_worker_once_and_within_its_cores) {
  std::mt19937 random(1);
  int spanning = 0;
  for (int round = 0; round < 400; ++round) {
    BOOST_TEST_INFO_SCOPE("round " << round);
    Topology topology = random_topology(random);
    const int64_t quota = 1 + static_cast<int64_t>(random() % 50);
    const int useful = useful_threads(topology, quota);
    BOOST_TEST(useful <= std::min(quota, std::ssize(topology.cores)));
    BOOST_TEST(useful >= std::min(quota, std::ssize(kinds_of_cores(topology).front())));
    const Team team = choose_team(topology, round % 2 == 0 ? useful : 1 + static_cast<int>(random() % 48));
    if (!team.groups.empty()) check_groups(topology, team);
    spanning += team.spans_nodes() ? 1 : 0;
    std::ranges::shuffle(topology.cores, random);
    BOOST_TEST((choose_team(topology, team.threads) == team));
  }
  BOOST_TEST(spanning > 100);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
