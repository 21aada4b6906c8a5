// The references of the recurrent ops' gradients, against difference quotients of the forward references.
#include <algorithm>
#include <cmath>
#include <random>

#include <ckernel/recurrent_ops.h>

#include "conformance/references/references.hpp"
#include "helpers/testing.hpp"

namespace ck::test::recurrent_gradients {
namespace {

using conformance::Estimate;
using conformance::Solution;
using conformance::Values;

/// A backward op on random inputs, with all its arguments. Its forward op has the first of them.
class GradientCase {
 public:
  GradientCase(const std::string& op, const std::map<char, int64_t>& extents, const ByName<Value>& attrs)
      : forward_(instance_of(op, extents, attrs)), backward_(instance_of(op + "_backward", extents, attrs)) {
    std::mt19937 random(1);
    for (size_t arg = 0; arg < backward_.operands.size(); ++arg) {
      Values& values = args_.emplace_back(element_count(backward_.operands[arg]->shape));
      if (arg >= forward_.operands.size()) continue;
      for (double& value : values) value = static_cast<double>(random()) * 0x1p-31 - 1;
      if (backward_.spec->args[arg].name != "rate") continue;
      for (double& value : values) value = -std::abs(value);
    }
    args_[CK_RECURRENT_POSITIONS] = {4, 5, 6, 7, 8, 0, 0, 1, 2};
  }

  void check_each_input() {
    const Solution gradients = conformance::solve({.op = backward_, .args = args_, .minimums = none_});
    for (size_t arg = 0; arg < forward_.operands.size(); ++arg) {
      if (arg == CK_RECURRENT_POSITIONS || arg == CK_RECURRENT_OUT) continue;
      const std::string& name = forward_.spec->args[arg].name;
      const ArgSpec* result = backward_.spec->find_arg(name == "dt_bias" ? "d_dt" : "d_" + name);
      const std::vector<Estimate>& rows = gradients[result - backward_.spec->args.data()];
      for (size_t i = 0; i < args_[arg].size(); ++i) {
        Estimate sum;
        for (size_t at = i; at < rows.size(); at += args_[arg].size()) sum = sum + rows[at];
        BOOST_TEST(std::abs(sum.value - quotient(args_[arg][i])) < 1e-7,
                   forward_.spec->name << " " << name << " " << i);
        BOOST_TEST(sum.error < 1e-3, "the bound on " << result->name << " is too wide to catch a fault");
      }
    }
  }

 private:
  OpInstance instance_of(const std::string& op, const std::map<char, int64_t>& extents,
                         const ByName<Value>& attrs) const {
    std::vector<std::optional<Operand>> operands;
    for (const ArgSpec& arg : ops_.at(op).args) {
      Operand operand{arg.name, arg.direction == Direction::state ? Role::state : Role::activation,
                      dtypes_in(arg.dtypes).front()};
      for (const char axis : arg.axes) operand.shape.push_back(axis == 't' ? 9 : extents.at(axis));
      operands.emplace_back(operand);
    }
    return instantiate(ops_.at(op), operands, attrs);
  }

  double loss() const {
    const Solution solution = conformance::solve({.op = forward_, .args = args_, .minimums = none_});
    double sum = 0;
    for (size_t i = 0; const Estimate& out : solution[CK_RECURRENT_OUT])
      sum += out.value * args_[CK_RECURRENT_D_OUT][i++];
    return sum;
  }

  double quotient(double& input) {
    constexpr double step = 1e-6;
    const double usual = input;
    input = usual + step;
    const double above = loss();
    input = usual - step;
    const double below = loss();
    input = usual;
    return (above - below) / (2 * step);
  }

  OpRegistry ops_;
  OpInstance forward_;
  OpInstance backward_;
  std::vector<Values> args_;
  std::vector<Values> none_;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(recurrent_gradients)

BOOST_AUTO_TEST_CASE(the_convolution) {
  for (const int64_t dilation : {1, 2}) {
    GradientCase("packed_conv", {{'c', 2}, {'k', 3}},
                 {{"activation", std::string("silu")}, {"dilation", dilation}})
        .check_each_input();
  }
}

BOOST_AUTO_TEST_CASE(the_scans) {
  const std::map<char, int64_t> extents{{'h', 4}, {'w', 8}, {'c', 20}};
  const Value depth = int64_t{3};
  const Value log = std::string("log");
  GradientCase("packed_gated_delta", extents, {{"depth", depth}, {"rate_form", log}}).check_each_input();
  GradientCase("packed_gated_delta", extents,
               {{"depth", depth}, {"key_order", std::string("tiled")}, {"eps", 0.5}})
      .check_each_input();
  GradientCase("packed_mamba2_scan", extents, {{"depth", depth}, {"rate_form", log}}).check_each_input();
  GradientCase("packed_mamba2_scan", extents, {{"depth", depth}, {"min_step", 0.5}, {"max_step", 0.9}})
      .check_each_input();
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test::recurrent_gradients
