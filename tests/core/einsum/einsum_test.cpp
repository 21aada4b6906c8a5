#include <algorithm>
#include <cmath>

#include "einsum/expression.hpp"
#include "helpers/testing.hpp"
#include "naive.hpp"
#include "ops/instance.hpp"
#include "ops/validate.hpp"
#include "support/error.hpp"

namespace ck::test {
namespace {

using einsum::build_graph;
using einsum::parse;

struct Problem {
  std::vector<std::string> inputs;
  std::string output;
  IndexSizes sizes;

  std::string notation() const {
    std::string text;
    for (const std::string& input : inputs) text += input + ",";
    text.pop_back();
    return text + "->" + output;
  }
};

// A sum may be off by a few roundings of the sum of its terms' sizes, and bf16 rounds the result.
void check(const Problem& problem, const Graph& graph, DType dtype, const std::string& backend = "auto") {
  std::minstd_rand random(7);
  std::vector<Term> terms;
  ByName<Tensor> inputs;
  for (const std::string& letters : problem.inputs) {
    const Term& term = terms.emplace_back(random_term(letters, problem.sizes, random));
    inputs.emplace(fmt::format("in{}", terms.size() - 1),
                   to_tensor(term.values, shape_of(letters, problem.sizes), dtype));
  }
  const Values expected = naive_einsum(terms, problem.output, problem.sizes);
  const Values scale =
      naive_einsum(terms, problem.output, problem.sizes,
                   [](std::span<const double> factors) { return std::abs(product(factors)); });
  const Tensor out = evaluate(graph, inputs, backend).at("out");
  const std::string subject = problem.notation() + " " + dims_of(problem.sizes) + " on " + backend;
  BOOST_TEST_REQUIRE((out.shape == shape_of(problem.output, problem.sizes) && out.dtype == dtype), subject);
  const Values values = to_values(out);
  size_t right = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const double rounding = dtype == DType::bf16 ? std::abs(expected[i]) / 256 : 0;
    right += std::abs(values[i] - expected[i]) <= 2e-6 * scale[i] + rounding ? 1 : 0;
  }
  BOOST_TEST(right == values.size(), subject);
  BOOST_TEST((evaluate(graph, inputs, backend, 5).at("out").bytes == out.bytes), "the bits of " << subject);
}

void check(const Problem& problem, DType dtype = DType::fp32, const std::string& backend = "auto") {
  check(problem, build_graph(parse(problem.notation(), dims_of(problem.sizes)), dtype), dtype, backend);
}

Problem random_problem(std::minstd_rand& random, int64_t iterations, size_t max_operands) {
  const auto below = [&](size_t limit) { return static_cast<int64_t>(random() % limit); };
  Problem problem;
  std::string letters = std::string("abcdXYZ").substr(0, 1 + below(7));
  for (const char letter : letters) {
    const int64_t size = 1 + below(std::min<int64_t>(iterations, below(3) == 0 ? 150 : 12));
    iterations /= problem.sizes[letter] = size;
  }
  std::string used;
  for (int64_t count = 1 + below(max_operands); count > 0; --count) {
    std::ranges::shuffle(letters, random);
    std::string input = letters.substr(0, below(letters.size() + 2));
    if (!input.empty() && problem.sizes[input[0]] < 8 && below(8) == 0) input += input[0];
    used += input;
    problem.inputs.push_back(input);
  }
  std::ranges::shuffle(letters, random);
  for (const char letter : letters) {
    if (used.find(letter) != std::string::npos && below(3) != 0) problem.output += letter;
  }
  return problem;
}

double flops_of(const Graph& graph) {
  const OpRegistry ops;
  double flops = 0;
  for (const Node& node : graph.nodes) flops += instantiate(node, graph, BufferIndex(graph), ops).flops();
  return flops;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(einsums)

BOOST_AUTO_TEST_CASE(random_ones_match_a_naive_loop) {
  std::minstd_rand random(1);
  for (int trial = 0; trial < 400; ++trial) {
    const Problem problem =
        random_problem(random, trial % 10 == 0 ? 400'000 : 10'000, trial % 20 == 1 ? 16 : 4);
    check(problem, trial % 3 == 0 ? DType::bf16 : DType::fp32, trial % 8 == 7 ? "scalar" : "auto");
  }
}

BOOST_AUTO_TEST_CASE(edges_match_a_naive_loop) {
  const IndexSizes sizes{{'a', 17}, {'b', 1}, {'c', 5}, {'d', 33}};
  const std::vector<Problem> problems{
      {{"ab", "bc"}, "ca"}, {{"a", "d"}, "da"}, {{"ac", "d"}, "a"}, {{"ad", "da"}, ""}, {{"", ""}, ""},
      {{""}, ""},           {{"aa"}, ""},       {{"aca"}, "ca"},    {{"acd"}, "dca"},   {{"b", "b"}, "b"},
  };
  for (Problem problem : problems) {
    problem.sizes = sizes;
    check(problem);
  }
}

BOOST_AUTO_TEST_CASE(a_long_sum_does_not_drift) {
  check({{"mk", "kn"}, "mn", {{'m', 2}, {'n', 3}, {'k', 20'011}}});
  constexpr int64_t depth = 300'000;
  const Graph graph = build_graph(parse("ab,bc->ac", fmt::format("a=2,b={},c=2", depth)), DType::fp32);
  const ByName<Tensor> inputs{{"in0", to_tensor(Values(2 * depth, 0.1), {2, depth}, DType::fp32)},
                              {"in1", to_tensor(Values(2 * depth, 1), {depth, 2}, DType::fp32)}};
  for (const double sum : to_values(evaluate(graph, inputs, "auto").at("out")))
    BOOST_TEST(std::abs(sum / (0.1 * depth) - 1) < 1e-4);
}

BOOST_AUTO_TEST_CASE(sizes_of_many_blocks_match_a_naive_loop) {
  check({{"mk", "kn"}, "mn", {{'m', 1031}, {'n', 19}, {'k', 1033}}});
  check({{"kmj", "njk"}, "nm", {{'m', 23}, {'n', 37}, {'j', 67}, {'k', 131}}});
  check({{"adb", "cd"}, "cba", {{'a', 131}, {'b', 67}, {'c', 11}, {'d', 53}}});
  check({{"mkb", "knb"}, "mnb", {{'m', 29}, {'n', 31}, {'k', 37}, {'b', 101}}});
  check({{"abc"}, "cab", {{'a', 67}, {'b', 71}, {'c', 211}}});
  check({{"ab", "ba"}, "", {{'a', 1031}, {'b', 1033}}});
}

BOOST_AUTO_TEST_CASE(trees_match_a_naive_loop) {
  const IndexSizes sizes{{'a', 3}, {'b', 2}, {'c', 4}, {'d', 5}, {'e', 2},
                         {'f', 3}, {'g', 2}, {'h', 3}, {'i', 2}, {'j', 3}};
  const std::vector<std::pair<const char*, Problem>> trees{
      {"[[8,4],[7,3,8]->[7,3,4]],[[[2,6,7],[1,5,6]->[1,2,5,7]],[0,5]->[0,1,2,7]]->[0,1,2,3,4]",
       {{"ie", "hdi", "cgh", "bfg", "af"}, "abcde"}},
      {"[[[[3,6,8,9]->[8,6,9,3]],[[2,5,7,9]->[7,5,2,9]]->[7,8,5,6,2,3]],[0,4,5,6]->[0,4,7,8,2,3]],[1,4,7,8]->"
       "[0,1,2,3]",
       {{"dgij", "cfhj", "aefg", "behi"}, "abcd"}},
      {"[[0, 1], [1, 2] -> [0, 2]] -> [2, 0]", {{"ab", "bc"}, "ca"}},
      {"[[0,1]->[1]],[]->[]", {{"ab", ""}, ""}},
      {"[2,0]", {{"ca"}, "ca"}},
  };
  for (auto [tree, problem] : trees) {
    problem.sizes = sizes;
    check(problem, build_graph(parse(tree, "3,2,4,5,2,3,2,3,2,3")), DType::fp32);
  }
}

BOOST_AUTO_TEST_CASE(an_implicit_output_has_the_single_letters_in_order) {
  check({{"cb", "bA", "a"}, "Aac", {{'A', 2}, {'a', 3}, {'b', 4}, {'c', 5}}},
        build_graph(parse("cb, bA, a", "A=2, a=3, b=4, c=5")), DType::fp32);
}

BOOST_AUTO_TEST_CASE(the_order_is_the_cheapest) {
  // The chain of six matrices in Cormen et al., Introduction to Algorithms, takes 15,125 multiplications.
  BOOST_TEST(flops_of(build_graph(parse("ab,bc,cd,de,ef,fg->ag", "a=30,b=35,c=15,d=5,e=10,f=20,g=25"))) ==
             2 * 15125);

  // Greedily too, a long chain is worked off from the vector at its end.
  std::string chain;
  IndexSizes sizes{{'a', 100}};
  for (char letter = 'a'; letter < 'u'; ++letter) {
    chain += {letter, static_cast<char>(letter + 1), ','};
    sizes[static_cast<char>(letter + 1)] = 100;
  }
  BOOST_TEST(flops_of(build_graph(parse(chain + "u->a", dims_of(sizes)))) == 20 * 2 * 100 * 100);
}

BOOST_AUTO_TEST_CASE(what_is_unsupported_is_refused_by_name) {
  const std::vector<std::array<std::string, 3>> cases{
      {"...a,a->...", "a=2", "an ellipsis is not supported"},
      {"a1,b->a", "a=2,b=2", "\"a1\" holds something other than the letters"},
      {"ab->a->b", "a=2,b=2", "something other than the letters"},
      {"ab->c", "a=2,b=2,c=2", "index 'c' is in a result, but in none"},
      {"a->aa", "a=2", "repeats index 'a'"},
      {"ab->a", "a=2", "index 'b' has no size"},
      {"a->a", "a=0", "\"a=0\" is not a whole number from 1"},
      {"a->a", "a=2,a=3", "two sizes"},
      {"ab->ab", "a=2000000000,b=2000", "4 TiB"},
      {"aaaaaaaaaaaaaaaaa->", "a=1", "17 axes"},
      {std::string(300, ','), "", "more than 256 operands"},
      {"[0,1],[1,2]", "2,2,2", "expected \"->\" at the end"},
      {"[0,x]->[0]", "2", "expected an index's number at \"x]->[0]\""},
      {"[0],[0],[0]->[0]", "2", "at most two operands"},
      {"[0,1]->[1]]", "2,2", "expected the end"},
      {"[0,1]->[1]", "2", "index '1' has no size"},
      {std::string(100'000, '['), "", "deep"},
  };
  for (const auto& one : cases) BOOST_TEST(fails_with(one[2], [&] { build_graph(parse(one[0], one[1])); }));
}

BOOST_AUTO_TEST_CASE(a_node_that_does_not_fit_its_buffers_is_refused) {
  const std::vector<std::tuple<const char*, Value, const char*>> cases{
      {"in0_axes", Values{0}, "in0_axes has 1 ids, but 'in0' has 2 axes"},
      {"in0_axes", Values{1, 0}, "in0 'in0' is [2, 3], but id 0 has the extent 2 elsewhere"},
      {"in1_axes", Values{1, 2.5}, "an id is a whole number"},
      {"out_axes", Values{0, 0}, "out_axes repeats id 0"},
      {"bias_axes", Values{0}, "bias is not bound"},
      {"main", "add", "out lacks id 1, but add does not sum"},
      {"main", "copy", "copy takes no in1"},
      {"nest", Values{0, 2, 99, -1, 0, 1, 1, 1, 0}, "only the planner sets"},
  };
  for (const auto& [attr, value, message] : cases) {
    Graph graph = build_graph(parse("ab,bc->ac", "a=2,b=3,c=4"));
    graph.nodes[0].attrs[attr] = value;
    BOOST_TEST(fails_with(message, [&] { validate(graph, OpRegistry()); }));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
