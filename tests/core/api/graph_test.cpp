// Graphs, the registry and plans.
#include <algorithm>
#include <array>

#include "handles.hpp"
#include "helpers/command.hpp"

namespace ck::test {
namespace {

/// y = relu(x w'), for w of 2 by 3.
Owned<ck_graph> projection() {
  Owned<ck_graph> graph = new_graph();
  ok(ck_graph_set_dimension(graph.get(), "tokens", 1));
  ok(ck_graph_set_dimension(graph.get(), "width", 3));
  const ck_axis tokens{"tokens"};
  const ck_axis in{"width"};
  const ck_axis out{"width", 2, 3};
  const auto add = [&](const char* name, uint32_t role, ck_dtype dtype, std::array<ck_axis, 2> axes) {
    const ck_buffer_info buffer{sizeof buffer, name, role, dtype, axes.data(), axes.size(), CK_NO_LAYER};
    ok(ck_graph_add_buffer(graph.get(), &buffer));
  };
  add("x", CK_BUFFER_INPUT, CK_FP32, {tokens, in});
  add("w", CK_BUFFER_WEIGHT, CK_BF16, {out, in});
  add("y", CK_BUFFER_OUTPUT, CK_FP32, {tokens, out});
  const std::array<ck_binding, 3> bindings{{{"input", "x"}, {"weight", "w"}, {"out", "y"}}};
  const ck_value relu{.name = "activation", .type = CK_VALUE_TEXT, .text = "relu"};
  const ck_node_info node{sizeof node, "project", "linear", bindings.data(), bindings.size(), &relu, 1};
  ok(ck_graph_add_node(graph.get(), &node));
  return graph;
}

constexpr std::array<int64_t, 2> two_by_three{2, 3};
constexpr std::array<float, 6> weights{1, 2, 3, -4, 5, -6};
constexpr std::array<float, 6> inputs{1, 1, 1, 0, 2, 1};
const ck_array w{sizeof w, "w", weights.data(), sizeof weights, two_by_three.data(), 2, CK_FP32};
const ck_array x{sizeof x, "x", inputs.data(), sizeof inputs, two_by_three.data(), 2, CK_FP32};

Owned<ck_graph> copy_of(const ck_graph_info& info) {
  Owned<ck_graph> copy = new_graph();
  for (const ck_dimension& dimension : std::span(info.dimensions, info.dimension_count)) {
    ok(ck_graph_set_dimension(copy.get(), dimension.name, dimension.value));
  }
  for (const auto* buffer : std::span(info.buffers, info.buffer_count))
    ok(ck_graph_add_buffer(copy.get(), buffer));
  for (const auto* node : std::span(info.nodes, info.node_count)) ok(ck_graph_add_node(copy.get(), node));
  return copy;
}

template <class Info>
const Info& named(const Info* const* list, size_t count, std::string_view name) {
  for (const Info* info : std::span(list, count)) {
    if (info->name == name) return *info;
  }
  fail("nothing is named '{}'", name);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(graphs)

BOOST_AUTO_TEST_CASE(a_graph_built_node_by_node_runs_on_weights_from_memory) {
  const Owned<ck_graph> graph = projection();
  const ck_array* input = &x;
  BOOST_TEST(refused(ck_session_run(new_session(new_model(graph)).get(), &input, 1), CK_ERROR_FAILED,
                     "weight 'w' has no values"));

  ok(ck_graph_set_weight(graph.get(), &w));
  const Owned<ck_session> session = new_session(new_model(graph));
  ok(ck_session_run(session.get(), &input, 1));
  const ck_array* y = nullptr;
  ok(ck_session_output(session.get(), "y", &y));
  BOOST_TEST(std::ranges::equal(std::span(y->shape, y->rank), std::array{2, 2}));
  BOOST_TEST(std::ranges::equal(values_in<float>(*y), std::array{6.F, 0.F, 7.F, 4.F}));
  BOOST_TEST(refused(ck_session_output(session.get(), "z", &y), CK_ERROR_FAILED, "no output 'z'"));
  BOOST_TEST(y == nullptr);
}

BOOST_AUTO_TEST_CASE(a_graph_that_makes_no_sense_is_refused_with_the_node) {
  const Owned<ck_graph> graph = projection();
  const ck_node_info node{sizeof node, "odd", "no_such_op"};
  ok(ck_graph_add_node(graph.get(), &node));
  BOOST_TEST(fails_with("node 'odd'", [&] { new_model(graph); }));

  const Owned<ck_graph> widened = projection();
  ok(ck_graph_set_weight(widened.get(), &w));
  ok(ck_graph_set_dimension(widened.get(), "width", 6));
  BOOST_TEST(refused(ck_session_run(new_session(new_model(widened)).get(), nullptr, 0), CK_ERROR_FAILED,
                     "its values have the shape [2, 3], but the graph has [4, 6]"));
}

BOOST_AUTO_TEST_CASE(a_description_is_enough_to_build_the_same_model_again) {
  const TempDir dir;
  for (const std::string family : {"gpt2", "llama3", "qwen3"}) {
    const fs::path folder = fixture("models/" + family);
    const Owned<ck_graph> graph = open_graph(folder, CK_OPEN_WITHOUT_WEIGHTS);
    const fs::path copy = dir.path() / "copy.json";
    ok(ck_graph_save(copy_of(info_of(graph, ck_graph_describe)).get(), copy.c_str()));
    const auto logits_of = [&](const fs::path& model) {
      const fs::path file = dir.path() / "logits";
      BOOST_REQUIRE(
          run({program("ckrun"), model, "--random-weights=1", "--tokens=1,2,3", "--logits", file}).code == 0);
      return content_of(file);
    };
    BOOST_TEST((logits_of(copy) == logits_of(folder)), family);
  }
}

BOOST_AUTO_TEST_CASE(saved_graphs_and_plans_are_those_of_ckgraph) {
  const TempDir dir;
  const std::string folder = fixture("models/llama");
  const std::string ours = dir.path() / "ours.json";
  const std::string theirs = dir.path() / "theirs.json";
  const Owned<ck_graph> graph = open_graph(folder);
  ok(ck_graph_set_weight_dtype(graph.get(), CK_FP16));
  ok(ck_graph_save(graph.get(), ours.c_str()));
  run({program("ckgraph"), "build", folder, "--dtype=fp16", "-o", theirs});
  BOOST_TEST((content_of(ours) == content_of(theirs)));

  ok(ck_plan_save(new_plan(new_model(open_graph(ours)), CK_MODE_PREFILL, 16).get(), ours.c_str()));
  run({program("ckgraph"), "lower", folder, "--dtype=fp16", "--mode=prefill", "--context=16", "-o", theirs});
  BOOST_TEST((content_of(ours) == content_of(theirs)));
}

BOOST_AUTO_TEST_CASE(neither_a_graph_nor_a_plan_is_saved_over_weights) {
  const TempDir dir;
  const fs::path weights = dir.write("model.safetensors", "before");
  const Owned<ck_graph> graph = open_graph(fixture("models/llama"));
  BOOST_TEST(refused(ck_graph_save(graph.get(), weights.c_str()), CK_ERROR_FAILED, "not .safetensors"));
  BOOST_TEST(refused(ck_plan_save(new_plan(new_model(graph), CK_MODE_PREFILL, 16).get(), weights.c_str()),
                     CK_ERROR_FAILED, "not .safetensors"));
  BOOST_TEST(content_of(weights) == "before");
}

BOOST_AUTO_TEST_CASE(a_description_follows_a_change) {
  const Owned<ck_graph> graph = projection();
  const ck_node_info& first = *info_of(graph, ck_graph_describe).nodes[0];
  ok(ck_graph_add_node(graph.get(), &first));
  const ck_graph_info& info = info_of(graph, ck_graph_describe);
  BOOST_REQUIRE(info.node_count == 2U);
  BOOST_TEST(info.nodes[1]->attrs[0].text == "relu");
  BOOST_TEST(ck_dtype_name(named(info.buffers, info.buffer_count, "w").dtype) == "bf16");
}

BOOST_AUTO_TEST_CASE(the_registry_describes_arguments_and_attributes) {
  const Owned<ck_registry> registry = new_registry("scalar");
  const ck_registry_info& info = info_of(registry, ck_registry_describe);
  BOOST_TEST((info.backend_count == 1 && info.backends[0] == std::string("scalar")));

  const ck_op_info& linear = named(info.ops, info.op_count, "linear");
  const ck_arg_info& weight = named(linear.args, linear.arg_count, "weight");
  BOOST_TEST((weight.axes == std::string("nk") && weight.optional == 0 &&
              (weight.dtypes & CK_DTYPE_BIT(CK_Q4_K)) != 0));
  BOOST_TEST(named(linear.args, linear.arg_count, "bias").optional == 1U);
  BOOST_TEST(named(linear.args, linear.arg_count, "out").access == CK_ACCESS_WRITE);
  const ck_attr_info& activation = named(linear.attrs, linear.attr_count, "activation");
  BOOST_TEST(activation.fallback->text == "none");
  BOOST_TEST(
      std::ranges::count(std::span(activation.choices, activation.choice_count), std::string("silu")) == 1);

  const ck_op_info& attention = named(info.ops, info.op_count, "attention");
  BOOST_TEST(named(attention.args, attention.arg_count, "k_cache").access == CK_ACCESS_STATE);
  const ck_attr_info& head_dim = named(attention.attrs, attention.attr_count, "head_dim");
  BOOST_TEST((head_dim.type == CK_VALUE_INTEGER && head_dim.fallback == nullptr));
  const ck_op_info& any_rank = named(info.ops, info.op_count, "tensor_op");
  BOOST_TEST((any_rank.args[0]->axes == nullptr));
  BOOST_TEST(fails_with("status 3: no backend 'absent'", [] { new_registry("absent"); }));
}

BOOST_AUTO_TEST_CASE(a_plan_outlives_its_model_and_shows_kernels_and_memory) {
  const TempDir dir;
  write_chat_model(dir);
  const Owned<ck_plan> plan =
      new_plan(new_model(open_graph(dir.path(), CK_OPEN_WITHOUT_WEIGHTS), new_registry("scalar").get()),
               CK_MODE_DECODE, 64);
  const ck_plan_info& info = info_of(plan, ck_plan_describe);
  BOOST_TEST(info.graph->mode == CK_MODE_DECODE);
  for (const ck_node_info* node : std::span(info.graph->nodes, info.graph->node_count)) {
    BOOST_TEST(std::string(node->kernel).starts_with("scalar."));
    BOOST_TEST(contains(info.explanation, node->name));
  }
  // Keys and values, of 2 layers, 64 positions and 32 columns, in fp32.
  const ck_arena_info& state = named(info.arenas, info.arena_count, "state");
  BOOST_TEST(state.bytes == 2 * 2 * 64 * 32 * 4);
  BOOST_REQUIRE(state.placement_count == 4U);
  BOOST_TEST(state.placements[3].offset + state.placements[3].bytes == state.bytes);
}

BOOST_AUTO_TEST_CASE(either_step_explains_the_weights_of_both_as_ckrun_does) {
  const std::string folder = fixture("models/llama");
  const std::string all =
      run({program("ckrun"), folder, "--explain", "--threads=1", "--backend", CKERNEL_ONE_ROW_PLUGIN}).out;
  const size_t start = all.find("# in all: weights");
  BOOST_REQUIRE(start != std::string::npos);
  const std::string total = all.substr(start, all.find("# backend", start) - start);

  const ck_registry_options options{sizeof options, CKERNEL_ONE_ROW_PLUGIN};
  ck_registry* made = nullptr;
  ok(ck_registry_new(&options, &made));
  const Owned<ck_registry> registry{made, ck_registry_free};
  const Owned<ck_model> model = new_model(open_graph(folder), registry.get());
  for (const uint64_t mode : {CK_MODE_PREFILL, CK_MODE_DECODE}) {
    const Owned<ck_plan> plan = new_plan(model, mode);
    BOOST_TEST(contains(info_of(plan, ck_plan_describe).explanation, total));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
