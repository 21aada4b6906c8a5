#include "runtime/runner.hpp"

#include <algorithm>

#include "graphs/graphs.hpp"
#include "helpers/testing.hpp"
#include "runtime/planner.hpp"

namespace ck::test {
namespace {

/// Programs that square so many rows.
struct Squaring {
  Squaring() {
    add_buffer(graph, "x", Role::input);
    add_buffer(graph, "y", Role::output);
    add_node(graph, "mul", {{"a", "x"}, {"b", "x"}, {"out", "y"}});
  }

  std::shared_ptr<Program> add(int64_t rows) {
    const PlanOptions options = runner.plan_options({.dimensions = {{"tokens", rows}}});
    return runner.add(std::to_string(rows), planner.plan(graph, options));
  }

  bool squares(Program& program, float value) {
    std::ranges::fill(as_span<float>(program.buffer("x")), value);
    runner.run(program);
    const std::span<float> results = as_span<float>(program.buffer("y"));
    return !results.empty() && std::ranges::count(results, value * value) == std::ssize(results);
  }

  Graph graph{.dimensions = {{"tokens", 1}, {"width", 64}}};
  Planner planner{select_backends()};
  Runner runner{Workers(2), 1};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(runners, Squaring)

BOOST_AUTO_TEST_CASE(programs_share_one_arena_and_follow_it_as_it_grows) {
  const auto small = add(1);
  BOOST_TEST(squares(*small, 2));
  const auto large = add(2000);
  BOOST_TEST(small->buffer("x").data() == large->buffer("x").data());
  BOOST_TEST(squares(*large, 3));
  BOOST_TEST(squares(*small, 4));
  BOOST_TEST(runner.missing_arena_bytes(large->plan()) == 0);
}

BOOST_AUTO_TEST_CASE(the_program_that_was_used_least_lately_goes_unless_it_is_held) {
  const auto held = add(1);
  add(2);
  const Plan large = add(2000)->plan();
  BOOST_TEST(runner.find("2") != nullptr);
  add(3);
  BOOST_TEST(runner.find("2000") == nullptr);
  BOOST_TEST(runner.missing_arena_bytes(large) > 0);
  BOOST_TEST(runner.find("1") == held);
  BOOST_TEST(squares(*held, 5));
  BOOST_TEST(squares(*runner.find("2"), 6));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
