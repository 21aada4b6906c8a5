// Where threads and weights go on several NUMA nodes. The nodes are made up, and the plans are real.
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <latch>
#include <random>
#include <thread>

#include "graphs/graphs.hpp"
#include "helpers/testing.hpp"
#include "host/binding.hpp"
#include "model/random_weights.hpp"
#include "models/models.hpp"
#include "runtime/seats.hpp"
#include "runtime/shares.hpp"
#include "runtime/usual_step.hpp"
#include "runtime/weight_placement.hpp"

namespace ck::test {
namespace {

Team team_on_nodes(const std::vector<int>& cores_of_each) {
  Topology topology;
  for (int node = 0, cpu = 0; node < std::ssize(cores_of_each); ++node) {
    for (int core = 0; core < cores_of_each[node]; ++core) topology.cores.push_back({{cpu++}, node});
  }
  return choose_team(topology, static_cast<int>(topology.cores.size()));
}

/// Two groups, on the first and the last CPU that are allowed here, and both on the first one's node.
Team team_on_this_machine(int threads_each) {
  const Cpus cpus = CpuMask::of_this_thread().cpus();
  const int node = usable_topology().cores.front().node;
  return {2 * threads_each,
          {{0, threads_each, {cpus.front()}, node}, {threads_each, 2 * threads_each, {cpus.back()}, node}}};
}

/// One layer of a usual size.
Model wide_model(const char* family, DType dtype) {
  const TempDir folder;
  const std::string config = fmt::format(
      R"({{"model_type": "{}", "hidden_size": 1024, "intermediate_size": 2816, "num_hidden_layers": 1,
           "num_attention_heads": 16, "num_key_value_heads": 4, "vocab_size": 6000, "tie_word_embeddings": true,
           "max_position_embeddings": 512 {}}})",
      family,
      family == std::string_view("mixtral") ? R"(, "num_local_experts": 4, "num_experts_per_tok": 2)" : "");
  return open_model(folder.write("config.json", config), {.random_weights = 1, .dtype = dtype});
}

struct Placed {
  Placed(const Engine& engine, const Lowering& lowering, const Team& team)
      : plan(engine.plan({lowering, team.threads})) {
    for (const Resident& resident : plan.residents) {
      if (resident.operand.role == Role::weight) weights.push_back({.resident = &resident});
    }
    pieces = weight_pieces(plan, weights, team);
  }

  int node_of_row(const Operand& weight, int64_t row) const {
    for (const auto& [index, begin, end, node] : pieces) {
      const int64_t byte = (2 * row + 1) * weights[index].resident->bytes / (2 * weight.shape[0]);
      if (weights[index].resident->operand.buffer == weight.buffer && byte >= begin && byte < end)
        return node;
    }
    fail("no piece has row {} of {}", row, weight.buffer);
  }

  Plan plan;
  std::vector<WeightToLoad> weights;
  std::vector<WeightPiece> pieces;
};

/// The nodes of the rows of weights that a column of the product reads, by the formulas of <ckernel/ops.h>.
std::vector<int> nodes_read_for(const Placed& placed, const OpInstance& op, int64_t column) {
  const auto node = [&](size_t arg) { return placed.node_of_row(*op.operands[arg], column); };
  if (op.spec->name == "linear") return {node(CK_LINEAR_WEIGHT)};
  if (op.spec->name == "gated_linear") return {node(CK_GATED_GATE_WEIGHT), node(CK_GATED_UP_WEIGHT)};
  size_t arg = CK_QKV_WQ;
  for (; column >= op.operands[arg]->shape[0]; ++arg) column -= op.operands[arg]->shape[0];
  return {node(arg)};
}

struct Reads {
  int64_t all = 0;
  int64_t remote = 0;
};

// Of a group's tasks, only the two at each end may read from another node.
void count_reads(const Placed& placed, const PlannedNode& product, const Team& team, Reads& reads) {
  const int64_t tasks = product.loops.task_count();
  std::array<int64_t, loops::max_loops> begin{};
  std::array<int64_t, loops::max_loops> end{};
  product.loops.locate(0, begin.data(), end.data());
  const int64_t tasks_per_block = tasks / ceil_div(product.op.extents.at('n'), end[1]);
  for (const Team::Group& group : team.groups) {
    const int64_t first = first_task_of_share(tasks, group.first_worker, team.threads);
    const int64_t last = first_task_of_share(tasks, group.end_worker, team.threads) - 1;
    for (int64_t task = first; task <= last; ++task) {
      product.loops.locate(task, begin.data(), end.data());
      int64_t remote = 0;
      for (int64_t column = begin[1]; column < end[1]; column += 8) {
        for (const int node : nodes_read_for(placed, product.op, column)) {
          ++reads.all;
          remote += node == group.node ? 0 : 1;
        }
      }
      if (std::min(task - first, last - task) >= 2 * tasks_per_block) BOOST_TEST(remote == 0);
      reads.remote += remote;
    }
  }
}

void check_shares(const Engine& engine) {
  const Lowering decode = usual_step(engine.graph(), Mode::decode, 1, 512);
  const Lowering prefill = usual_step(engine.graph(), Mode::prefill, 256, 512);
  for (const std::vector<int>& cores : {std::vector{8, 8}, {4, 4, 4, 4}, {12, 4}, {7, 7, 7}}) {
    const Team team = team_on_nodes(cores);
    // The first plan places the weights for all that follow.
    const Placed placed(engine, prefill, team);
    for (const Lowering* step : {&decode, &prefill}) {
      BOOST_TEST_INFO_SCOPE(team.threads << " threads on " << cores.size() << " nodes");
      Reads reads;
      std::set<std::string> ops;
      const Plan plan = engine.plan({*step, team.threads});
      for (const PlannedNode& node : plan.nodes) {
        if (!node.op.spec->name.ends_with("linear")) continue;
        ops.insert(node.op.spec->name);
        count_reads(placed, node, team, reads);
      }
      BOOST_TEST(ops.size() == 3);
      BOOST_TEST(reads.remote * 10 < reads.all);
    }
  }
}

/// The mode of the policy at an address, or -1 if the system does not say.
int policy_at(const std::byte* address) {
  int mode = -1;
  syscall(SYS_get_mempolicy, &mode, nullptr, 0UL, address, static_cast<unsigned long>(MPOL_F_ADDR));
  return mode;
}

boost::test_tools::assertion_result takes_memory_policies(boost::unit_test::test_unit_id /*test*/) {
  return memory_policy_of_this_thread() == Topology::MemoryPolicy::ours &&
         usable_topology().cores.front().node != no_node;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(placement)

BOOST_AUTO_TEST_CASE(workers_find_their_shares_of_each_product_on_their_own_node) {
  for (const DType dtype : {DType::bf16, DType::q4_0}) {
    const Model model = wide_model("llama", dtype);
    for (const std::string& backend : usable_backends()) {
      BOOST_TEST_INFO_SCOPE(backend);
      check_shares(Engine(model.graph, model.weights, select_backends(backend)));
    }
  }
}

BOOST_AUTO_TEST_CASE(pieces_cover_each_weight_and_experts_are_interleaved) {
  const Model model = wide_model("mixtral", DType::q8_0);
  const Engine engine(model.graph, model.weights, select_backends());
  const Lowering step = usual_step(model.graph, Mode::decode, 1, 512);
  BOOST_TEST(Placed(engine, step, team_on_nodes({8})).pieces.empty());
  const Placed placed(engine, step, team_on_nodes({3, 5, 2}));
  std::vector<int64_t> covered(placed.weights.size());
  int stacks = 0;
  for (const auto& [index, begin, end, node] : placed.pieces) {
    BOOST_TEST(std::exchange(covered[index], end) == begin);
    const Resident& weight = *placed.weights[index].resident;
    stacks += weight.operand.shape.size() == 3 ? 1 : 0;
    BOOST_TEST((node == no_node) == (weight.operand.shape.size() != 2 || weight.bytes < 40'000));
  }
  BOOST_TEST(stacks == 3);
  for (size_t i = 0; i < covered.size(); ++i) BOOST_TEST(covered[i] == placed.weights[i].resident->bytes);
}

BOOST_AUTO_TEST_CASE(a_tied_table_is_cut_for_its_head_by_a_plan_that_has_none) {
  const Model model = wide_model("llama", DType::bf16);
  const Engine engine(model.graph, model.weights, select_backends());
  Lowering early_chunk = usual_step(model.graph, Mode::prefill, 64, 512);
  early_chunk.outputs = false;
  const Placed placed(engine, early_chunk, team_on_nodes({4, 4}));
  const Operand& table = placed.weights.front().resident->operand;
  BOOST_TEST_REQUIRE(table.shape[0] == 6000);
  BOOST_TEST(placed.node_of_row(table, 2999) == 0);
  BOOST_TEST(placed.node_of_row(table, 3000) == 1);
}

BOOST_AUTO_TEST_CASE(a_worker_turns_to_each_share_once_and_to_its_neighbours_first) {
  const Team team = team_on_nodes({3, 1, 4});
  for (const auto& [first, end, cpus, node] : team.groups) {
    for (int worker = first; worker < end; ++worker) {
      std::set<int> shares;
      for (int turn = 0; turn < team.threads; ++turn) {
        const int share = share_in_turn(worker, turn, {first, end}, team.threads);
        BOOST_TEST((share == worker) == (turn == 0));
        BOOST_TEST((share >= first && share < end) == (turn < end - first));
        BOOST_TEST((share < team.threads && shares.insert(share).second));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(each_seat_is_given_once_and_on_the_own_node_while_one_is_free) {
  std::mt19937 random(2);
  const Team team = team_on_nodes({1, 5, 2, 3});
  for (int round = 0; round < 50; ++round) {
    Seats seats(team);
    std::set<int> vacant;
    for (int worker = 1; worker < team.threads; ++worker) vacant.insert(worker);
    while (!vacant.empty()) {
      const size_t own = random() % team.groups.size();
      const auto is_near = [&](int worker) {
        return worker >= team.groups[own].first_worker && worker < team.groups[own].end_worker;
      };
      const int seat = seats.take(own);
      BOOST_TEST(is_near(seat) == std::ranges::any_of(vacant, is_near));
      BOOST_TEST_REQUIRE(vacant.erase(seat) == 1);
    }
  }
}

BOOST_AUTO_TEST_CASE(workers_run_on_their_groups_cpus_and_the_caller_keeps_its_affinity) {
  const Cpus allowed = CpuMask::of_this_thread().cpus();
  const Team team = team_on_this_machine(2);
  const Workers workers(team);
  for (int round = 0; round < 5; ++round) {
    // This leaves the caller on the other group's CPU, but free to move.
    {
      const CpuVisit away(CpuMask({allowed.back()}));
    }
    std::vector<Cpus> masks(team.threads);
    std::latch all_came(team.threads);
    workers.run([&](int worker) {
      masks[worker] = CpuMask::of_this_thread().cpus();
      all_came.arrive_and_wait();
    });
    BOOST_TEST(CpuMask::of_this_thread().cpus() == allowed);
    BOOST_TEST((masks[0] == team.groups[0].cpus || masks[0] == allowed));
    for (int worker = 1; worker < team.threads; ++worker)
      BOOST_TEST(masks[worker] == team.groups[worker / 2].cpus);
  }
  {
    const CpuVisit away(CpuMask({allowed.back()}));
  }
  BOOST_TEST(fails_with("no luck", [&] { workers.run([](int /*worker*/) { fail("no luck"); }); }));
  BOOST_TEST(CpuMask::of_this_thread().cpus() == allowed);
}

BOOST_AUTO_TEST_CASE(a_caller_is_never_taken_beyond_its_affinity) {
  const Team team = team_on_this_machine(1);
  const Workers workers(team);
  Cpus during;
  std::jthread([&] {
    CpuMask(team.groups[1].cpus).bind(pthread_self());
    workers.run([&](int worker) {
      if (worker == 0) during = CpuMask::of_this_thread().cpus();
    });
  }).join();
  BOOST_TEST(during == team.groups[1].cpus);
}

BOOST_AUTO_TEST_CASE(loading_sets_policies_and_changes_no_bit,
                     *boost::unit_test::precondition(takes_memory_policies)) {
  Graph graph = gated_mlp();
  for (auto& [name, size] : graph.dimensions) size = name == "tokens" ? 5 : 256;
  const auto run_with = [&](const Team& team, int expected_policy) {
    Engine engine(graph, std::make_shared<RandomWeights>(3), select_backends());
    Runner runner{Workers(team)};
    Plan plan = engine.plan(runner.plan_options({}));
    engine.weights().load(plan, runner.workers());
    const auto program = runner.add("", std::move(plan), [&](const Operand& weight, const ck_layout* layout) {
      std::byte* const data = engine.weights().find(weight, layout);
      if (weight.shape.size() == 2) {
        for (const int64_t quarter : {1, 3})
          BOOST_TEST(policy_at(data + weight.bytes() / 4 * quarter) == expected_policy);
      }
      return data;
    });
    float next = 0;
    for (float& value : as_span<float>(program->buffer("x"))) value = std::sin(++next);
    runner.run(*program);
    const std::span<const float> result = as_span<const float>(program->buffer("y"));
    return std::vector(result.begin(), result.end());
  };
  BOOST_TEST(run_with(team_on_this_machine(2), MPOL_PREFERRED) == run_with({4}, MPOL_DEFAULT));
}

BOOST_AUTO_TEST_CASE(a_policy_of_the_users_is_seen, *boost::unit_test::precondition(takes_memory_policies)) {
  auto seen = Topology::MemoryPolicy::ours;
  std::jthread([&] {
    syscall(SYS_set_mempolicy, static_cast<long>(MPOL_LOCAL), nullptr, 0UL);
    seen = memory_policy_of_this_thread();
  }).join();
  BOOST_TEST((seen == Topology::MemoryPolicy::users));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
