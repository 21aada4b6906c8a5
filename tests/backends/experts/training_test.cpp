// What conformance leaves out of training through "moe": the gradient rule, large steps, threads and padding.
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "autodiff/backward.hpp"
#include "helpers/tensors.hpp"
#include "helpers/testing.hpp"
#include "layer.hpp"
#include "model/random_weights.hpp"
#include "models/models.hpp"
#include "runtime/session.hpp"

namespace ck::test {
namespace {

using Arrays = ByName<std::vector<float>>;

Arrays step_inputs(const Layer& layer, int64_t rows) {
  return {{"x", random_values(rows * layer.width, 1)},
          {"scores", random_values(rows * layer.experts, 2)},
          {"d_y", random_values(rows * layer.width, 3)}};
}

struct Step {
  std::string backend = "scalar";
  int threads = 1;
  BackwardOptions options;
};

/// y and the gradients.
Arrays run_step(const Layer& layer, const Arrays& inputs, const Step& step) {
  Graph forward = graph_of(layer);
  for (Node& node : forward.nodes) node.layer = 0;
  Engine engine(derive_backward(forward, step.options, OpRegistry()), std::make_shared<RandomWeights>(1),
                select_backends(step.backend, true));
  const int64_t rows = std::ssize(inputs.at("x")) / layer.width;
  ByName<Tensor> tensors;
  for (const auto& [name, values] : inputs)
    tensors[name] = tensor_of(values, {rows, std::ssize(values) / rows});
  Arrays results;
  for (const auto& [name, tensor] : Session(engine, step.threads).evaluate(tensors))
    results[name] = floats_of(tensor);
  return results;
}

double inner(const std::vector<float>& a, const std::vector<float>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double relative_distance(std::vector<float> values, const std::vector<float>& expected) {
  std::ranges::transform(values, expected, values.begin(), std::minus());
  return std::sqrt(inner(values, values) / inner(expected, expected));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(moe_training)

BOOST_AUTO_TEST_CASE(each_routing_has_the_gradients_of_finite_differences) {
  constexpr float distance = 1.0F / 128;
  for (const char* routing : {"softmax_of_chosen", "softmax", "sigmoid", "normalized_sigmoid"}) {
    const Layer layer{.width = 9, .inner = 7, .routing = routing};
    Arrays inputs = step_inputs(layer, 3);
    // So far apart that no choice changes.
    inputs["scores"] = {0.9F, -0.4F, 0.3F, -1, -0.7F, 0.1F, 0.6F, 1.2F, 0.2F, 0.8F, -0.9F, -0.3F};
    const Arrays gradients = run_step(layer, inputs, {});
    for (const std::string name : {"x", "scores"}) {
      const std::vector<float> direction = random_values(std::ssize(inputs[name]), 4);
      const auto moved_by = [&](float factor) {
        Arrays moved = inputs;
        for (size_t i = 0; i < direction.size(); ++i) moved[name][i] += factor * direction[i];
        return inner(run_step(layer, moved, {}).at("y"), inputs["d_y"]);
      };
      const double measured = (moved_by(distance) - moved_by(-distance)) / (2 * distance);
      const double derived = inner(gradients.at("d_" + name), direction);
      BOOST_TEST(std::abs(derived - measured) < 2e-5 + 1e-3 * std::abs(measured),
                 routing << ", " << name << ": " << derived << " and " << measured);
    }
  }
}

// Expert 0 gets every row, and the last gets none. Each layer has several blocks along two of its extents.
BOOST_AUTO_TEST_CASE(large_steps_agree_with_scalar_and_keep_their_bits_on_any_threads) {
  const std::array<std::pair<Layer, int64_t>, 3> layers{
      {{{.width = 270, .inner = 11}, 275},
       {{.width = 13, .inner = 262, .gate = DType::bf16}, 275},
       {{.width = 259, .inner = 290}, 9}}};
  for (const auto& [layer, rows] : layers) {
    Arrays inputs = step_inputs(layer, rows);
    for (int64_t t = 0; t < rows; ++t) {
      inputs["scores"][t * layer.experts] = 1;
      inputs["scores"][(t + 1) * layer.experts - 1] = -2;
    }
    const Arrays expected = run_step(layer, inputs, {});
    BOOST_TEST_REQUIRE(expected.size() == 6U);
    for (const std::string& backend : usable_backends()) {
      if (backend == "scalar") continue;
      const Arrays results = run_step(layer, inputs, {backend});
      for (const auto& [name, values] : expected)
        BOOST_TEST(relative_distance(results.at(name), values) < 2e-6, backend << " " << name);
      BOOST_TEST((run_step(layer, inputs, {backend, 5}) == results), backend);
      BOOST_TEST((run_step(layer, inputs, {backend, 2, {.recompute = true}}) == results), backend);
    }
  }
}

BOOST_AUTO_TEST_CASE(padding_changes_nothing_and_a_repeated_row_has_its_own_gradient) {
  constexpr int64_t rows = 7;
  const Layer layer;
  for (const std::string& backend : usable_backends()) {
    Arrays inputs = step_inputs(layer, rows);
    const auto repeat = [&](const char* name, int64_t width, int64_t t) {
      std::copy_n(&inputs[name][(t - 1) * width], width, &inputs[name][t * width]);
    };
    for (const int64_t t : {1, 2, 4}) repeat("x", layer.width, t);
    for (const int64_t t : {1, 2, 6}) repeat("scores", layer.experts, t);
    const Arrays plain = run_step(layer, inputs, {backend});
    for (const auto& [name, values] : run_step(layer, inputs, {}))
      BOOST_TEST(relative_distance(plain.at(name), values) < 2e-6, backend << " " << name);

    inputs["x"].resize(2 * rows * layer.width, std::numeric_limits<float>::quiet_NaN());
    inputs["scores"].resize(2 * rows * layer.experts);
    inputs["d_y"].resize(2 * rows * layer.width);
    const Arrays padded = run_step(layer, inputs, {backend});
    for (auto [name, values] : plain) {
      if (name == "y") continue;
      values.resize(padded.at(name).size());
      BOOST_TEST(padded.at(name) == values, backend << " " << name);
    }
    std::ranges::fill(inputs["d_y"], 0);
    const std::vector<float> d_gate = run_step(layer, inputs, {backend}).at("d_gate");
    BOOST_TEST(inner(d_gate, d_gate) == 0, backend);
  }
}

BOOST_AUTO_TEST_CASE(frozen_stacks_stay_as_they_are_stored) {
  const Layer layer{.width = 512, .inner = 288, .gate = DType::q4_k, .up = DType::fp16, .down = DType::q8_0};
  const BackwardOptions frozen{.trained = std::set<std::string, std::less<>>()};
  BOOST_TEST(
      (BufferIndex(derive_backward(graph_of(layer), frozen, OpRegistry())).at("gate").dtype == layer.gate));
  const Arrays inputs = step_inputs(layer, 5);
  const Arrays expected = run_step(layer, inputs, {.options = frozen});
  BOOST_TEST_REQUIRE(expected.size() == 3U);
  for (const std::string& backend : usable_backends()) {
    for (const auto& [name, values] : run_step(layer, inputs, {backend, 2, frozen}))
      BOOST_TEST(relative_distance(values, expected.at(name)) < 2e-6, backend << " " << name);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
