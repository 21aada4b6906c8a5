#include "plan/plan.hpp"

#include <random>

#include "graphs/graphs.hpp"
#include "helpers/testing.hpp"
#include "ops/validate.hpp"

namespace ck::test {
namespace {

/// Plans on the scalar backend and on a plugin whose kernels are only ever planned.
class Planner {
 public:
  ck_kernel& offer(const char* op, int64_t priority = 10) {
    const OpSpec& spec = ops_.at(op);
    return plugin_.kernels.emplace_back(ck_kernel{.name = op,
                                                  .op = op,
                                                  .priority = priority,
                                                  .dtypes = only_fp32_.data(),
                                                  .arg_count = static_cast<uint32_t>(spec.args.size()),
                                                  .attr_count = static_cast<uint32_t>(spec.attrs.size())});
  }
  void prefer_plugin() { preferred_ = true; }

  Plan plan(const Graph& graph, Lowering lowering = {}) {
    validate(graph, ops_);
    BackendSet backends = select_backends("scalar", true);
    backends.backends.push_back(std::make_shared<Backend>(plugin_));
    backends.preferred = preferred_ ? backends.backends.back() : nullptr;
    return make_plan(graph, ops_, kernels_.emplace(std::move(backends)), {std::move(lowering)});
  }

  std::string kernels_for(const Graph& graph, Lowering lowering = {}) {
    std::string names;
    for (const Node& node : plan(graph, std::move(lowering)).graph.nodes) names += node.kernel + " ";
    return names;
  }

 private:
  OpRegistry ops_;
  std::vector<ck_dtype_set> only_fp32_ = std::vector(16, bit(DType::fp32));
  Backend plugin_{.name = "plugin"};
  bool preferred_ = false;
  std::optional<KernelTable> kernels_;
};

constexpr const char* fully_fused = "scalar.rmsnorm scalar.gated_linear scalar.linear ";

// Additions of random earlier values, each of one of two widths.
Graph random_graph(std::minstd_rand& random) {
  Graph graph{.dimensions = {{"tokens", 3}, {"even", 21}, {"odd", 90}}};
  const auto name = [](size_t i) { return "v" + std::to_string(i); };
  for (size_t i = 0; i < 40; ++i) {
    const Role role = i < 2 ? Role::input : (i == 39 || random() % 8 == 0) ? Role::output : Role::activation;
    add_buffer(graph, name(i), role, {"tokens", i % 2 == 0 ? "even" : "odd"});
    if (i < 2) continue;
    add_node(graph, "add",
             {{"a", name(i - 2)}, {"b", name(i - 2 * (1 + random() % (i / 2)))}, {"out", name(i)}});
  }
  return graph;
}

// Plays the plan on memory that remembers which buffer last wrote each byte.
bool every_read_finds_its_value(const Plan& plan) {
  std::vector<const Placement*> owners(plan.memory.total(Arena::activations));
  bool intact = true;
  const auto visit = [&](const std::string& name, bool write) {
    const Placement& place = plan.memory.buffers.at(name);
    for (int64_t i = place.offset; i < place.offset + place.bytes; ++i) {
      if (write) owners.at(i) = &place;
      intact = intact && owners.at(i) == &place && place.offset % 64 == 0;
    }
  };
  for (const Buffer& buffer : plan.graph.buffers) {
    if (buffer.role == Role::input) visit(buffer.name, true);
  }
  for (const PlannedNode& planned : plan.nodes) {
    planned.op.for_each(Direction::out, [&](const Operand& out) { visit(out.buffer, true); });
    planned.op.for_each(Direction::in, [&](const Operand& in) { visit(in.buffer, false); });
  }
  for (const Buffer& buffer : plan.graph.buffers) {
    if (buffer.role != Role::activation) visit(buffer.name, false);
  }
  return intact;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(planning, Planner)

BOOST_AUTO_TEST_CASE(an_mlp_fuses_into_valid_nodes) {
  BOOST_TEST(kernels_for(gated_mlp()) == fully_fused);
  Graph lowered = plan(gated_mlp()).graph;
  BOOST_TEST(node_named(lowered, "down").bound("residual") == "x");
  BOOST_TEST(kernels_for(lowered) == fully_fused);
}

BOOST_AUTO_TEST_CASE(a_value_that_is_needed_elsewhere_is_not_fused_away) {
  Graph graph = gated_mlp();
  buffer_named(graph, "gate").role = Role::output;
  rebind(graph, "y", "a", "down");
  BOOST_TEST(
      kernels_for(graph) ==
      "scalar.rmsnorm scalar.linear scalar.linear scalar.activation scalar.mul scalar.linear scalar.add ");
}

BOOST_AUTO_TEST_CASE(rows_that_nothing_uses_are_not_computed) {
  Graph graph = gated_mlp();
  graph.dimensions["output_tokens"] = 1;
  buffer_named(graph, "y").role = Role::activation;
  add_buffer(graph, "last", Role::output, {"output_tokens", "width"});
  add_node(graph, "last_rows", {{"input", "y"}, {"out", "last"}});
  const auto rows_of_nodes = [&] {
    std::string rows;
    for (const PlannedNode& planned : plan(graph).nodes)
      rows += fmt::format("{} {}, ", planned.op.spec->name, planned.op.loop_extents()[0]);
    return rows;
  };
  BOOST_TEST(rows_of_nodes() ==
             "last_rows 1, rmsnorm 1, gated_linear 1, last_rows 1, linear 1, last_rows 1, ");
  buffer_named(graph, "gated").role = Role::output;
  BOOST_TEST(rows_of_nodes() ==
             "rmsnorm 3, gated_linear 3, last_rows 1, last_rows 1, linear 1, last_rows 1, ");
}

BOOST_AUTO_TEST_CASE(fusion_never_bypasses_a_better_kernel) {
  offer("add");
  BOOST_TEST(kernels_for(gated_mlp()) == std::string(fully_fused) + "plugin.add ");
}

BOOST_AUTO_TEST_CASE(priority_decides_unless_a_backend_is_preferred) {
  offer("rmsnorm", -1);
  BOOST_TEST(contains(explain(plan(gated_mlp())), "outranked: plugin.rmsnorm"));
  prefer_plugin();
  BOOST_TEST(kernels_for(gated_mlp()).starts_with("plugin.rmsnorm"));
}

BOOST_AUTO_TEST_CASE(each_refusal_is_explained) {
  offer("linear").features = ck_features{1} << 62;
  offer("linear").arg_count = 4;
  offer("gated_linear");
  offer("rmsnorm").attr_count = 0;
  offer("rmsnorm").plan = [](const ck_host*, const ck_node*, ck_kernel_plan*) { return "the width is odd"; };
  offer("rmsnorm").plan = [](const ck_host*, const ck_node*, ck_kernel_plan* answer) -> const char* {
    answer->tiles[0] = 0;
    return nullptr;
  };
  Graph graph = Planner().plan(gated_mlp()).graph;
  buffer_named(graph, "w_up").dtype = DType::bf16;
  const std::string text = explain(plan(graph));
  for (const char* reason :
       {"plugin.linear: it needs unknown(0x4000000000000000)", "it does not take 'residual'",
        "plugin.gated_linear: 'up_weight' is bf16, and it takes fp32", "it does not know attribute 'eps'",
        "the width is odd", "its plan is malformed"}) {
    BOOST_TEST(contains(text, reason));
  }
  BOOST_TEST(kernels_for(graph) == fully_fused);
}

BOOST_AUTO_TEST_CASE(conditions_pick_the_nodes_of_a_mode) {
  Graph graph = gated_mlp();
  graph.nodes.back().condition = "mode == prefill";
  add_node(graph, "mul", {{"a", "x"}, {"b", "x"}, {"out", "y"}});
  graph.nodes.back().name = "square";
  graph.nodes.back().condition = "decode_only";
  BOOST_TEST(kernels_for(graph, {Mode::prefill}) == fully_fused);
  BOOST_TEST(kernels_for(graph, {Mode::decode}) == "scalar.mul ");
  BOOST_TEST(plan(graph, {Mode::decode}).residents.empty());
}

BOOST_AUTO_TEST_CASE(activations_share_memory_but_never_while_both_are_live) {
  std::minstd_rand random(7);
  int64_t used = 0;
  int64_t unshared = 0;
  for (int trial = 0; trial < 50; ++trial) {
    const Plan planned = plan(random_graph(random));
    BOOST_TEST(every_read_finds_its_value(planned), "trial " << trial);
    used += planned.memory.total(Arena::activations);
    for (const auto& [name, place] : planned.memory.buffers) unshared += place.bytes;
  }
  BOOST_TEST(used < unshared * 2 / 3);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
