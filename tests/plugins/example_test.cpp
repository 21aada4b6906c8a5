#include <cmath>

#include "helpers/testing.hpp"
#include "ir/graph_json.hpp"
#include "model/random_weights.hpp"
#include "runtime/session.hpp"

namespace ck::test {
namespace {

fs::path example(const char* relative) { return fs::path(CKERNEL_EXAMPLE) / relative; }

Graph example_graph() {
  return read_graph(Json::load(example("source/graph.json")), example("source/graph.json"));
}

Engine engine_for(Graph graph, const std::string& backend = example("build/example.so")) {
  return {std::move(graph), std::make_shared<RandomWeights>(1), select_backends(backend)};
}

std::vector<float> logits_of(Engine& engine) {
  Tensor tokens{DType::int32, {3}, std::vector<std::byte>(12)};
  std::ranges::copy(std::vector{5, 0, 99}, as_span<int32_t>(tokens.bytes).begin());
  Tensor logits = Session(engine, 2).evaluate({{"tokens", tokens}}).at("logits");
  const std::span<float> values = as_span<float>(logits.bytes);
  return {values.begin(), values.end()};
}

BOOST_AUTO_TEST_CASE(the_graph_runs_both_kernels) {
  Engine engine = engine_for(example_graph());
  const std::string plan = explain(engine.plan({}));
  BOOST_TEST(contains(plan, "example.rmsnorm"));
  BOOST_TEST(contains(plan, "example.softcap"));

  Graph uncapped = example_graph();
  uncapped.nodes.back().op = "activation";
  uncapped.nodes.back().attrs = {{"function", std::string("none")}};
  Engine scalar = engine_for(uncapped, "scalar");
  const std::vector<float> scores = logits_of(scalar);
  const std::vector<float> logits = logits_of(engine);
  BOOST_TEST_REQUIRE(logits.size() == 300U);
  BOOST_TEST(std::ranges::max(scores) > 0.5F);
  for (size_t i = 0; i < logits.size(); ++i)
    BOOST_TEST(std::abs(logits[i] - 0.5 * std::tanh(scores[i] / 0.5)) < 1e-5);
}

BOOST_AUTO_TEST_CASE(the_new_op_is_checked_and_needs_its_backend) {
  BOOST_TEST(
      fails_with("node 'cap': unknown op 'example.softcap'", [] { engine_for(example_graph(), "auto"); }));
  Graph graph = example_graph();
  graph.nodes.back().attrs["cap"] = -1.0;
  BOOST_TEST(fails_with("node 'cap': cap must be positive", [&] { engine_for(graph); }));
}

}  // namespace
}  // namespace ck::test
