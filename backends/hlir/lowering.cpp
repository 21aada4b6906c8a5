// The built-in ops in HLIR's. <ckernel/ops.h> has the formulas.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include <ckernel/ops.h>

#include "node.hpp"
#include "text.hpp"

namespace ck::hlir {
namespace {

Value relu(Value x) { return binary(Kind::max, x, splat(x, 0)); }

// StableHLO has no erf. This is formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7 of it.
Value exact_gelu(Value x) {
  constexpr std::array coefficients{-1.453152027, 1.421413741, -0.284496736, 0.254829592};
  const Value size = binary(Kind::max, x, -x);
  const Value z = size * (1 / std::numbers::sqrt2);
  const Value one = splat(x, 1);
  const Value t = one / (z * 0.3275911 + one);
  Value polynomial = t * 1.061405429;
  for (const double coefficient : coefficients) polynomial = (polynomial + coefficient) * t;
  const Value erfc = polynomial * unary(Kind::exp, -(z * z));
  const Value shortfall = size * erfc * 0.5;
  return relu(x) - shortfall;
}

Value tanh_gelu(Value x) {
  const Value inner = (x * x * x * 0.044715 + x) * std::sqrt(2 / std::numbers::pi);
  return (unary(Kind::tanh, inner) + 1) * x * 0.5;
}

void lower_embedding(Node& node) {
  const Value table = node.stored("table");
  node.write("out", gather_rows(table, node.indices("ids", table.extent(0))));
}

void lower_last_rows(Node& node) {
  const Value input = node.read("input");
  node.write("out", slice(input, 0, input.extent(0) - node.shape("out")[0], input.extent(0)));
}

void lower_columns(Node& node) {
  const int64_t first = node.attr("first").integer;
  node.write("out", slice(node.read("input"), 1, first, first + node.shape("out")[1]));
}

template <Kind Operation>
void lower_binary(Node& node) {
  const Value a = node.read("a");
  node.write("out", binary(Operation, a, node.read("b")));
}

void lower_add_vector(Node& node) {
  const Value input = node.read("input");
  node.write("out", input + broadcast(node.read("vector") * node.attr("factor").real, {1}, input.shape()));
}

void lower_mul_groups(Node& node) {
  const Value a = node.read("a");
  const Value b = node.read("b");
  const Value groups = reshape(a, {b.extent(0), b.extent(1), a.extent(1) / b.extent(1)});
  node.write("out", groups * broadcast(b, {0, 1}, groups.shape()));
}

void lower_scale(Node& node) {
  Value x = node.read("input") * node.attr("factor").real;
  if (node.has("gain")) x = x * broadcast(reshape(node.read("gain"), {}), {}, x.shape());
  const double cap = node.attr("cap").real;
  node.write("out", cap == 0 ? x : unary(Kind::tanh, x / splat(x, cap)) * cap);
}

void lower_activation(Node& node) {
  const Value result = activate(node.attr("function").integer, node.read("input"));
  node.write("out", node.has("factor") ? result * node.read("factor") : result);
}

/// A row for each run of `run` columns, with a mean square of 1.
Value normalized_runs(Node& node, int64_t run, bool centred) {
  const Value input = node.read("input");
  const Ints runs{input.type().size() / run, run};
  const auto mean = [&](Value x) { return reduce_add(x, {1}) * (1 / static_cast<double>(run)); };

  Value x = reshape(input, runs);
  if (centred) x = x - broadcast(mean(x), {0}, runs);
  return x * broadcast(unary(Kind::rsqrt, mean(x * x) + node.attr("eps").real), {0}, runs);
}

/// RMSNorm is LayerNorm with neither the mean nor beta.
template <bool Centred>
void lower_norm(Node& node) {
  const Value gamma = node.read("gamma");
  Value x = normalized_runs(node, gamma.extent(0), Centred);
  x = x * broadcast(gamma, {1}, x.shape());
  node.write("out", Centred ? x + broadcast(node.read("beta"), {1}, x.shape()) : x);
}

void lower_rms(Node& node) {
  const int64_t width = node.attr("width").integer;
  node.write("out", normalized_runs(node, width == 0 ? node.shape("input")[1] : width, false));
}

Value project(Node& node, const char* weight, const char* bias) {
  const Value input = node.read("input");
  const Value product =
      dot_general(input, node.read(weight), {.left_contracted = {1}, .right_contracted = {1}});
  return node.has(bias) ? product + broadcast(node.read(bias), {1}, product.shape()) : product;
}

void lower_linear(Node& node) {
  const Value result = activate(node.attr("activation").integer, project(node, "weight", "bias"));
  node.write("out", node.has("residual") ? result + node.read("residual") : result);
}

void lower_gated_linear(Node& node) {
  const Value gate = activate(node.attr("activation").integer, project(node, "gate_weight", "gate_bias"));
  node.write("out", gate * project(node, "up_weight", "up_bias"));
}

void lower_qkv_linear(Node& node) {
  node.write("q", project(node, "wq", "bq"));
  node.write("k", project(node, "wk", "bk"));
  node.write("v", project(node, "wv", "bv"));
}

struct Rule {
  std::string_view op;
  Lowering lower;
};

constexpr auto rules = std::to_array<Rule>({
    {"embedding", lower_embedding},
    {"last_rows", lower_last_rows},
    {"columns", lower_columns},
    {"add", lower_binary<Kind::add>},
    {"mul", lower_binary<Kind::mul>},
    {"add_vector", lower_add_vector},
    {"mul_groups", lower_mul_groups},
    {"scale", lower_scale},
    {"position_scale", lower_position_scale},
    {"activation", lower_activation},
    {"rms", lower_rms},
    {"rmsnorm", lower_norm<false>},
    {"layernorm", lower_norm<true>},
    {"linear", lower_linear},
    {"gated_linear", lower_gated_linear},
    {"qkv_linear", lower_qkv_linear},
    {"rope_table", lower_rope_table},
    {"rope", lower_rope},
    {"attention", lower_attention},
    {"shared_attention", lower_shared_attention},
    {"tensor_op", lower_tensor_op},
});

}  // namespace

Value activate(int64_t function, Value x) {
  switch (function) {
    case CK_FUNCTION_NONE:
      return x;
    case CK_FUNCTION_SILU:
      return x / (unary(Kind::exp, -x) + 1);
    case CK_FUNCTION_GELU:
      return exact_gelu(x);
    case CK_FUNCTION_GELU_TANH:
      return tanh_gelu(x);
    case CK_FUNCTION_RELU:
      return relu(x);
    case CK_FUNCTION_SIGMOID:
      return splat(x, 1) / (unary(Kind::exp, -x) + 1);
    default:
      refuse("hlir cannot express activation function number ", function);
  }
}

Lowering lowering_of(std::string_view op) {
  const auto* rule = std::ranges::find(rules, op, &Rule::op);
  if (rule == rules.end()) refuse("hlir cannot express its op '", op, "'");
  return rule->lower;
}

}  // namespace ck::hlir
