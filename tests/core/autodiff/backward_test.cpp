// The derived backward graph, against finite differences of the forward one.
#include "autodiff/backward.hpp"

#include <cstring>
#include <numeric>
#include <random>

#include "graphs/graphs.hpp"
#include "helpers/testing.hpp"
#include "models/models.hpp"

namespace ck::test {
namespace {

using Values = ByName<std::vector<float>>;

class GivenWeights final : public WeightSource {
 public:
  explicit GivenWeights(Values values) : values_(std::move(values)) {}

  void check(const Buffer& /*weight*/, const Shape& /*shape*/) const override {}
  RowReader open(const Buffer& weight, const Shape& shape) const override {
    return [&all = values_.at(weight.name), width = element_count(shape) / shape[0]](
               int64_t first, int64_t rows, std::byte* out) {
      std::memcpy(out, &all[first * width], rows * width * sizeof(float));
    };
  }

 private:
  Values values_;
};

ByName<Tensor> evaluate(const Graph& graph, const Values& values) {
  ByName<Tensor> inputs;
  for (const Buffer& buffer : graph.buffers) {
    if (buffer.role != Role::input) continue;
    inputs[buffer.name] = tensor_of(values.at(buffer.name), graph.shape_of(buffer));
  }
  const auto engine = engine_for({graph, std::make_shared<GivenWeights>(values)}, "scalar");
  return Session(*engine, 1).evaluate(inputs);
}

double dot(std::span<const float> a, std::span<const float> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// Layers of random nodes, each of which reads random earlier values. All matrices are square.
class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed) : random_(seed) {
    add_buffer(graph_, values_.emplace_back("x"), Role::input, {"width", "width"});
    for (int i = 0; i < 7; ++i) {
      add_random_node();
      graph_.nodes.back().layer = i / 3;
    }
    buffer_named(graph_, values_.back()).role = Role::output;
  }

  const Graph& graph() const { return graph_; }
  const std::string& output() const { return values_.back(); }

  std::vector<float> noise(size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = std::uniform_real_distribution(-0.7F, 0.7F)(random_);
    return values;
  }

 private:
  std::string declare(Role role, const std::vector<std::string>& dims = {"width", "width"}) {
    std::string name = fmt::format("v{}", graph_.buffers.size());
    add_buffer(graph_, name, role, dims);
    return name;
  }
  std::string vector() { return declare(Role::weight, {"width"}); }
  std::string matrix() {
    return weights_.empty() || random_() % 3 != 0 ? weights_.emplace_back(declare(Role::weight))
                                                  : weights_.front();
  }
  std::string earlier() { return random_() % 5 == 0 ? matrix() : values_[random_() % values_.size()]; }

  void add_random_node() {
    const Binding input{"input", values_.back()};
    const auto node = [&](const char* op, std::vector<Binding> bindings, ByName<Value> attrs = {},
                          const char* out = "out") {
      bindings.push_back({out, values_.emplace_back(declare(Role::activation))});
      add_node(graph_, op, std::move(bindings), std::move(attrs));
    };
    switch (random_() % 11) {
      case 0:
        return node("add", {{"a", input.buffer}, {"b", earlier()}});
      case 1:
        return node("mul", {{"a", input.buffer}, {"b", earlier()}});
      case 2:
        return node("activation", {input}, {{"function", "gelu"}});
      case 3:
        return node("rmsnorm", {input, {"gamma", vector()}}, {{"eps", 0.1}});
      case 4:
        return node("layernorm", {input, {"gamma", vector()}, {"beta", vector()}}, {{"eps", 0.1}});
      case 5:
        return node("cast", {input}, {{"scale", -1.5}});
      case 6:
        return node("linear", {input, {"weight", matrix()}, {"bias", vector()}, {"residual", earlier()}},
                    {{"activation", "gelu_tanh"}});
      case 7:
        return node("gated_linear",
                    {input, {"gate_weight", matrix()}, {"up_weight", matrix()}, {"up_bias", vector()}},
                    {{"activation", "silu"}});
      case 8:
        return node("activation", {input}, {{"function", "sigmoid"}});
      case 9:
        return node("scale", {input}, {{"factor", 1.25}});
      default:
        return node("qkv_linear",
                    {input,
                     {"wq", matrix()},
                     {"wk", matrix()},
                     {"wv", matrix()},
                     {"bv", vector()},
                     {"q", declare(Role::activation)},
                     {"k", declare(Role::activation)}},
                    {}, "v");
    }
  }

  std::minstd_rand random_;
  Graph graph_{.dimensions = {{"width", 5}}};
  std::vector<std::string> values_;
  std::vector<std::string> weights_;
};

/// Of the dot product of the output and its gradient, when the named tensor moves along `direction`.
double slope(const RandomGraph& random, const Values& values, const std::string& name,
             std::span<const float> direction) {
  constexpr float step = 1.0F / 256;
  const auto moved_by = [&](float distance) {
    Values moved = values;
    for (size_t i = 0; i < direction.size(); ++i) moved[name][i] += distance * direction[i];
    return dot(values_of<float>(evaluate(random.graph(), moved).at(random.output())),
               values.at("d_" + random.output()));
  };
  return (moved_by(step) - moved_by(-step)) / (2 * step);
}

Graph backward_of(const Graph& graph, const BackwardOptions& options = {}) {
  return derive_backward(graph, options, OpRegistry());
}

int64_t activation_bytes(const Graph& graph) {
  return engine_for({graph}, "scalar")
      ->plan({{Mode::backward, {{names::tokens, 64}}}})
      .memory.total(Arena::activations);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(backward_graphs)

BOOST_AUTO_TEST_CASE(gradients_of_random_graphs_equal_finite_differences) {
  for (unsigned seed = 1; seed <= 24; ++seed) {
    RandomGraph random(seed);
    const Graph backward = backward_of(random.graph(), {.recompute = seed % 2 == 0});
    Values values;
    for (const Buffer& buffer : backward.buffers) {
      if (buffer.role == Role::input || buffer.role == Role::weight)
        values[buffer.name] = random.noise(element_count(backward.shape_of(buffer)));
    }
    const ByName<Tensor> gradients = evaluate(backward, values);
    for (const auto& [name, value] : values) {
      if (name.starts_with("d_")) continue;
      const std::vector<float> direction = random.noise(value.size());
      const auto found = gradients.find("d_" + name);
      const double derived = found == gradients.end() ? 0 : dot(values_of<float>(found->second), direction);
      const double measured = slope(random, values, name, direction);
      BOOST_TEST(std::abs(derived - measured) < 2e-4 + 2e-3 * std::abs(measured),
                 "seed " << seed << ", " << name << ": " << derived << " and " << measured);
    }
  }
}

BOOST_AUTO_TEST_CASE(only_trained_weights_get_gradients) {
  const Graph backward = backward_of(gated_mlp(), {.trained = {{"w_up"}}});
  BOOST_TEST(std::ranges::count(backward.buffers, Role::grad, &Buffer::role) == 1);
  BOOST_TEST(BufferIndex(backward).at("d_w_up").gradient_of == "w_up");
}

BOOST_AUTO_TEST_CASE(recomputation_saves_memory) {
  const TempDir dir;
  const Graph graph =
      open_model(
          dir.write("config.json", R"({"model_type": "llama", "hidden_size": 32, "num_attention_heads": 2,
      "intermediate_size": 96, "num_hidden_layers": 12, "vocab_size": 50})"))
          .graph;
  BOOST_TEST(activation_bytes(backward_of(graph, {.recompute = true})) <
             activation_bytes(backward_of(graph)) / 4);
}

BOOST_AUTO_TEST_CASE(what_has_no_gradient_is_named) {
  Graph graph = gated_mlp();
  add_buffer(graph, "norms", Role::output, {"tokens"});
  add_node(graph, "sum_of_squares", {{"input", "y"}, {"out", "norms"}});
  BOOST_TEST(
      fails_with("node 'norms': its op 'sum_of_squares' has no gradient rule", [&] { backward_of(graph); }));

  graph = gated_mlp();
  buffer_named(graph, "w_up").role = Role::input;
  BOOST_TEST(fails_with("node 'up': its argument 'weight' has a gradient only if it is a weight",
                        [&] { backward_of(graph); }));
}

BOOST_AUTO_TEST_CASE(the_gradient_of_a_partial_rope_is_partial) {
  Graph graph{.dimensions = {{"tokens", 3}, {"width", 12}, {"angles", 2}}};
  add_buffer(graph, "positions", Role::input, {"tokens"});
  graph.buffers.back().dtype = DType::int32;
  for (const char* table : {"cos", "sin"}) add_buffer(graph, table, Role::activation, {"tokens", "angles"});
  add_buffer(graph, "x", Role::input);
  add_buffer(graph, "y", Role::output);
  add_node(graph, "rope_table", {{"positions", "positions"}, {"cos", "cos"}, {"sin", "sin"}},
           {{"theta", 10.0}});
  add_node(graph, "rope", {{"input", "x"}, {"cos", "cos"}, {"sin", "sin"}, {"out", "y"}},
           {{"head_dim", int64_t{6}}});
  const ByName<Value> expected{{"head_dim", int64_t{6}}, {"inverse", int64_t{1}}};
  const Graph backward = backward_of(graph);
  BOOST_TEST(std::ranges::any_of(
      backward.nodes, [&](const Node& node) { return node.op == "rope" && node.attrs == expected; }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
