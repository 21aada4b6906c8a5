// Graphs that pass the first validation, and are made to mislead what comes after it.
#include "graphs/graphs.hpp"
#include "helpers/testing.hpp"
#include "ir/graph_json.hpp"
#include "model/random_weights.hpp"
#include "models/models.hpp"
#include "train/step/trainer.hpp"

namespace ck::test {
namespace {

Engine engine_of(Graph graph) {
  return {std::move(graph), std::make_shared<RandomWeights>(1), select_backends("scalar")};
}

/// logits = head(last_rows(table[tokens])).
Graph lookup_model(const std::string& ids = names::tokens, const std::string& head = "head") {
  Graph graph{
      .dimensions = {{"tokens", 4}, {"output_tokens", 1}, {"context", 64}, {"vocab", 9}, {"width", 6}}};
  add_buffer(graph, ids, Role::input, {"tokens"});
  graph.buffers.back().dtype = DType::int32;
  for (const std::string& name : {std::string("table"), head})
    add_buffer(graph, name, Role::weight, {"vocab", "width"});
  add_buffer(graph, "hidden", Role::activation);
  add_buffer(graph, "last", Role::activation, {"output_tokens", "width"});
  add_buffer(graph, "logits", Role::output, {"output_tokens", "vocab"});
  add_node(graph, "embedding", {{"table", "table"}, {"ids", ids}, {"out", "hidden"}});
  add_node(graph, "last_rows", {{"input", "hidden"}, {"out", "last"}});
  add_node(graph, "linear", {{"input", "last"}, {"weight", head}, {"out", "logits"}});
  return graph;
}

void train(const Graph& graph) {
  const Trainer trainer(graph, RandomWeights(1), select_backends("scalar"), {4, 1});
}

ByName<Tensor> input_x(int64_t tokens) {
  return {{"x", {DType::fp32, {tokens, 21}, std::vector(tokens * 21 * sizeof(float), std::byte{0x3E})}}};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(misleading_graphs)

BOOST_AUTO_TEST_CASE(nodes_that_only_training_runs_are_validated) {
  Graph graph = gated_mlp();
  node_named(graph, "up").condition = "inference_only";
  BOOST_TEST(fails_with("reads buffer 'up', which no earlier node writes",
                        [&] { engine_of(graph).plan({{Mode::backward}}); }));
}

BOOST_AUTO_TEST_CASE(a_view_cannot_outgrow_its_target_when_the_loss_takes_all_rows) {
  Graph graph = lookup_model();
  graph.dimensions["one"] = 1;
  buffer_named(graph, "last").shape[0] = {"one"};
  add_buffer(graph, "view", Role::activation, {"output_tokens", "width"});
  graph.buffers.back().alias_of = "last";
  rebind(graph, "last", "out", "view");
  rebind(graph, "logits", "input", "view");
  BOOST_TEST(
      fails_with("its shape [4, 6] does not fit [1, 6]", [&] { engine_of(graph).plan({{Mode::backward}}); }));
}

BOOST_AUTO_TEST_CASE(a_prompt_is_only_copied_into_an_input) {
  Graph graph = lookup_model(names::positions);
  buffer_named(graph, "last").name = names::tokens;
  rebind(graph, "last", "out", names::tokens);
  rebind(graph, "logits", "input", names::tokens);
  Engine engine = engine_of(graph);
  BOOST_TEST(fails_with("'tokens' is not an input", [&] { const Sequence sequence(engine, {}); }));
}

BOOST_AUTO_TEST_CASE(a_graph_cannot_pass_off_its_buffers_as_the_trainers) {
  train(lookup_model());
  BOOST_TEST(
      fails_with("keeps names that end like this", [] { train(lookup_model(names::tokens, "table/mean")); }));
  BOOST_TEST(fails_with("it has the input 'labels'", [] { train(lookup_model(names::labels)); }));
}

BOOST_AUTO_TEST_CASE(padding_cannot_make_the_sum_of_sizes_overflow) {
  Graph graph{.dimensions = {{"one", 1}, {"heads", 1 << 20}}};
  const auto add = [&](const std::string& name, Role role, std::vector<Axis> shape) {
    return graph.buffers.emplace_back(Buffer{.name = name, .role = role, .shape = std::move(shape)}).name;
  };
  const Axis heads{"heads", 1 << 20};
  add("x", Role::input, {{"one"}, heads});
  add("positions", Role::input, {{"one"}});
  graph.buffers.back().dtype = DType::int32;
  for (int i = 0; i < 10'000; ++i) {
    const auto cache = [&](char kind) {
      return add(kind + std::to_string(i), Role::state, {heads, {"one"}, {"one"}});
    };
    add_node(graph, "attention",
             {{"q", "x"},
              {"k", "x"},
              {"v", "x"},
              {"positions", "positions"},
              {"k_cache", cache('k')},
              {"v_cache", cache('v')},
              {"out", add("y" + std::to_string(i), Role::output, {{"one"}, heads})}},
             {{"head_dim", int64_t{1}}});
  }
  BOOST_TEST(
      fails_with("over the limit of 64 PiB", [&] { Engine(graph, nullptr, select_backends()).plan({}); }));
}

BOOST_AUTO_TEST_CASE(the_offsets_of_a_stored_memory_plan_have_no_effect) {
  const Plan plan = engine_of(gated_mlp()).plan({});
  const auto result_with = [&](const MemoryPlan& memory) {
    const TempDir dir;
    write_graph(plan.graph, dir.path() / "graph.json", &memory);
    Engine engine = engine_of(load_graph(dir.path() / "graph.json"));
    return Session(engine, 1).evaluate(input_x(3)).at("y").bytes;
  };
  for (const int64_t offset : {int64_t{0}, int64_t{-64}, INT64_MAX}) {
    MemoryPlan wrong{plan.memory.buffers};
    for (auto& [name, placement] : wrong.buffers) placement = {Arena::activations, offset, 1};
    BOOST_TEST((result_with(wrong) == result_with(plan.memory)));
  }
}

BOOST_AUTO_TEST_CASE(a_kept_plan_serves_only_inputs_of_its_own_size) {
  Engine engine = engine_of(gated_mlp());
  Session kept(engine, 1);
  for (const int64_t tokens : {2, 2, 9, 1, 9})
    BOOST_TEST((kept.evaluate(input_x(tokens)).at("y").bytes ==
                Session(engine, 1).evaluate(input_x(tokens)).at("y").bytes));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
