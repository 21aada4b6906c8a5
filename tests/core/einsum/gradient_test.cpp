#include <algorithm>
#include <cmath>

#include "autodiff/backward.hpp"
#include "einsum/expression.hpp"
#include "helpers/testing.hpp"
#include "naive.hpp"
#include "support/error.hpp"

namespace ck::test {
namespace {

const IndexSizes sizes{{'a', 3}, {'b', 5}, {'c', 2}, {'d', 4}};

Graph graph_of(const std::string& notation) {
  return einsum::build_graph(einsum::parse(notation, dims_of(sizes)));
}

// Compares with central differences of the loss, which is the float64 result times d_out. `names` are
// the graph's inputs.
void check(const Graph& graph, const std::vector<std::string>& names, const std::vector<std::string>& letters,
           const std::string& output, const std::function<Values(const std::vector<Term>&)>& forward) {
  std::minstd_rand random(3);
  const Term d_out = random_term(output, sizes, random);
  ByName<Tensor> inputs{{"d_out", to_tensor(d_out.values, shape_of(output, sizes))}};
  std::vector<Term> terms;
  for (size_t i = 0; i < names.size(); ++i) {
    terms.push_back(random_term(letters[i], sizes, random));
    inputs[names[i]] = to_tensor(terms[i].values, shape_of(letters[i], sizes));
  }
  const ByName<Tensor> outputs = evaluate(derive_backward(graph, {}, OpRegistry()), inputs);

  constexpr double step = 1e-6;
  for (size_t i = 0; i < names.size(); ++i) {
    const Values gradient = to_values(outputs.at("d_" + names[i]));
    BOOST_TEST_REQUIRE(gradient.size() == terms[i].values.size());
    for (size_t at = 0; at < gradient.size(); ++at) {
      const auto loss = [&](double shift) {
        std::vector<Term> moved = terms;
        moved[i].values[at] += shift;
        return naive_einsum({{output, forward(moved)}, d_out}, "", sizes).front();
      };
      const double expected = (loss(step) - loss(-step)) / (2 * step);
      BOOST_TEST(std::abs(gradient[at] - expected) <= 1e-5 * (1 + std::abs(expected)),
                 names[i] << "[" << at << "] of " << letters[0] << "->" << output << " is " << gradient[at]
                          << ", not " << expected);
    }
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(gradients)

BOOST_AUTO_TEST_CASE(of_contractions_match_finite_differences) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{"ab", "bc"}, "ca"}, {{"cab", "cbd"}, "cad"}, {{"ab", "bc", "cd", "da"}, ""},
      {{"a", "d"}, "da"},   {{"abc"}, "cab"},        {{"ab", "cd"}, "ad"},
      {{"", "ab"}, "b"},
  };
  for (const auto& one : cases) {
    std::string notation;
    std::vector<std::string> names;
    for (const std::string& input : one.first) {
      notation += (names.empty() ? "" : ",") + input;
      names.push_back(fmt::format("in{}", names.size()));
    }
    check(graph_of(notation + "->" + one.second), names, one.first, one.second,
          [&](const std::vector<Term>& terms) { return naive_einsum(terms, one.second, sizes); });
  }
}

BOOST_AUTO_TEST_CASE(of_primitives_with_a_bias_and_a_last_touch_match_finite_differences) {
  const ByName<std::function<double(double, double)>> mains{{"contract", std::multiplies()},
                                                            {"add", std::plus()},
                                                            {"sub", std::minus()},
                                                            {"mul", std::multiplies()},
                                                            {"div", std::divides()}};
  for (const auto& main : mains) {
    const std::string output = main.first == "contract" ? "ca" : "cba";
    Graph graph = graph_of("ab,bc->" + output);
    graph.buffers.push_back({.name = "bias", .role = Role::input, .shape = {{"a"}}});
    Node& node = graph.nodes.at(0);
    node.bindings.push_back({"bias", "bias"});
    node.attrs["bias_axes"] = Values{0};
    node.attrs["main"] = main.first;
    node.attrs["last_touch"] = "silu";
    check(graph, {"in0", "in1", "bias"}, {"ab", "bc", "a"}, output, [&](const std::vector<Term>& terms) {
      const Values sums = naive_einsum({terms[0], terms[1]}, output, sizes,
                                       [&](std::span<const double> x) { return main.second(x[0], x[1]); });
      return naive_einsum({{output, sums}, terms[2]}, output, sizes, [](std::span<const double> x) {
        return (x[0] + x[1]) / (1 + std::exp(-x[0] - x[1]));
      });
    });
  }
}

BOOST_AUTO_TEST_CASE(the_rest_are_refused_by_name) {
  Graph graph = graph_of("ab,ab->ab");
  graph.nodes[0].attrs["main"] = "max";
  BOOST_TEST(fails_with("no gradient through max", [&] { derive_backward(graph, {}, OpRegistry()); }));
  BOOST_TEST(fails_with("by a diagonal", [] { derive_backward(graph_of("aa->a"), {}, OpRegistry()); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
