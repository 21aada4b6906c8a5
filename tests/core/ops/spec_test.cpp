// The passes take a spec at its word, so what it says of itself must fit its arguments.
#include <algorithm>

#include "builtin_op_list.hpp"
#include "helpers/testing.hpp"
#include "ops/registry.hpp"

namespace ck::test {
namespace {

auto count_args(const OpSpec& spec, Direction direction) {
  return std::ranges::count(spec.args, direction, &ArgSpec::direction);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(specs)

BOOST_AUTO_TEST_CASE(each_op_has_the_name_of_its_file) {
  const OpRegistry ops;
#define CK_EXPECT_OP(name) BOOST_TEST(ops.find(#name) != nullptr, #name);
  CK_EACH_BUILTIN_OP(CK_EXPECT_OP)
#undef CK_EXPECT_OP
}

BOOST_AUTO_TEST_CASE(an_op_says_what_its_state_is) {
  const OpRegistry ops;
  for (const auto& [name, op] : ops.specs()) {
    const OpSpec& spec = op;
    BOOST_TEST((spec.state == StateKind::none) == (count_args(spec, Direction::state) == 0), name);
    if (spec.state != StateKind::by_position) continue;
    BOOST_TEST(std::ranges::any_of(spec.args, [&](const ArgSpec& arg) { return spec.indexes_state(arg); }),
               name);
  }
}

BOOST_AUTO_TEST_CASE(a_row_wise_op_needs_one_output_and_has_no_state_of_its_own) {
  const OpRegistry ops;
  for (const auto& [name, spec] : ops.specs()) {
    if (spec.rows != RowUse::row_wise) continue;
    BOOST_TEST(count_args(spec, Direction::out) > 0, name);
    for (bool is_first = true; const ArgSpec& arg : spec.args) {
      if (arg.direction != Direction::out) continue;
      BOOST_TEST(arg.axes.starts_with('t'), name);
      BOOST_TEST(arg.optional == !is_first, name);
      is_first = false;
    }
    BOOST_TEST((count_args(spec, Direction::state) == 0 || spec.state == StateKind::borrowed), name);
  }
}

BOOST_AUTO_TEST_CASE(the_ops_that_a_spec_names_exist_and_fit) {
  const OpRegistry ops;
  for (const auto& [name, spec] : ops.specs()) {
    for (const FusionRule& rule : spec.fusions) BOOST_TEST(ops.find(rule.replaces) != nullptr, name);
    if (spec.training.stateless_op.empty()) continue;
    const OpSpec& stateless = ops.at(spec.training.stateless_op);
    for (const ArgSpec& arg : spec.args) {
      const bool is_of_state = arg.direction == Direction::state || arg.name == "sequences";
      BOOST_TEST((stateless.find_arg(arg.name) == nullptr) == is_of_state, name);
    }
    for (const AttrSpec& attr : spec.attrs)
      BOOST_TEST(std::ranges::count(stateless.attrs, attr.name, &AttrSpec::name) == 1, name);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
