// A kernel trusts that a node's sizes fit each other, and a graph file may hold any.
#include "helpers/testing.hpp"
#include "ops/instance.hpp"

namespace ck::test {
namespace {

/// A node of `op` whose letters have these extents.
void make_recurrent(const char* op, const std::map<char, int64_t>& extents, const ByName<Value>& attrs = {}) {
  const OpRegistry ops;
  const OpSpec& spec = ops.at(op);
  std::vector<std::optional<Operand>> operands;
  for (const ArgSpec& arg : spec.args) {
    Operand operand{arg.name, arg.direction == Direction::state ? Role::state : Role::activation,
                    dtypes_in(arg.dtypes).front()};
    for (const char axis : arg.axes) operand.shape.push_back(extents.contains(axis) ? extents.at(axis) : 1);
    operands.emplace_back(operand);
  }
  instantiate(spec, operands, attrs);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(recurrent_ops)

BOOST_AUTO_TEST_CASE(a_convolution_must_keep_all_that_it_reaches) {
  const auto make = [](int64_t kept, int64_t dilation) {
    make_recurrent("causal_conv", {{'k', 4}, {'p', kept}}, {{"dilation", dilation}});
  };
  BOOST_CHECK_NO_THROW(make(9, 3));
  BOOST_TEST(fails_with("too few for 4 taps", [&] { make(8, 3); }));
  BOOST_TEST(fails_with("too few for 4 taps", [&] { make(8, int64_t{1} << 53); }));
  BOOST_TEST(fails_with("at least 1", [&] { make(8, 0); }));
}

BOOST_AUTO_TEST_CASE(a_scans_input_must_be_whole_heads_and_groups) {
  for (const char* op : {"gated_delta", "mamba2_scan"}) {
    const auto make = [&](int64_t input, int64_t output) {
      make_recurrent(op, {{'h', 4}, {'d', 3}, {'e', 5}, {'c', input}, {'w', output}});
    };
    BOOST_CHECK_NO_THROW(make(32, 20));
    BOOST_TEST(fails_with("4 heads of 5", [&] { make(33, 21); }));
    BOOST_TEST(fails_with("pairs of runs of 3", [&] { make(20, 20); }));
    BOOST_TEST(fails_with("pairs of runs of 3", [&] { make(29, 20); }));
    BOOST_TEST(fails_with("not 3 equal groups", [&] { make(38, 20); }));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
