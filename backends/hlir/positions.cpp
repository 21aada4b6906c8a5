// The ops that tell queries and keys their positions.
#include <algorithm>
#include <array>
#include <limits>

#include "node.hpp"
#include "sdk/rope.hpp"
#include "text.hpp"

namespace ck::hlir {
namespace {

/// No position or length is greater, so a greater attribute has the same effect as this.
double within_s32(int64_t count) {
  return static_cast<double>(std::min<int64_t>(count, std::numeric_limits<int32_t>::max()));
}

}  // namespace

void lower_rope_table(Node& node) {
  constexpr int64_t max_frequencies = 1 << 16;
  const Ints shape = node.shape("cos");
  if (shape[1] > max_frequencies) refuse(shape[1], " frequencies are over the limit of ", max_frequencies);
  const Value positions = broadcast(node.read("positions"), {0}, shape);
  const auto frequencies_with = [&](const char* divisors) {
    std::vector<double> values(shape[1]);
    for (int64_t i = 0; i < shape[1]; ++i)
      values[i] = sdk::rope_frequency(node.attr("theta"), node.attr(divisors), i, shape[1]);
    return broadcast(constant(*positions.function, {Element::f32, {shape[1]}}, std::move(values)), {1},
                     shape);
  };

  Value frequencies = frequencies_with("divisors");
  if (node.has("lengths")) {
    const int64_t long_from = node.attr("long_from").integer;
    const Value lengths = broadcast(node.lengths("lengths", long_from), {0}, shape);
    const Value is_long = compare(lengths, "GT", splat(lengths, within_s32(long_from)));
    frequencies = select(is_long, frequencies_with("long_divisors"), frequencies);
  }
  const Value angles = positions * frequencies;
  const double magnitude = node.attr("magnitude").real;
  node.write("cos", unary(Kind::cos, angles) * magnitude);
  node.write("sin", unary(Kind::sin, angles) * magnitude);
}

void lower_rope(Node& node) {
  const int64_t inverse = node.attr("inverse").integer;
  if (inverse != 0 && inverse != 1) refuse("hlir cannot express 'inverse' of ", inverse);
  const Value input = node.read("input");
  const int64_t half = node.shape("cos")[1];
  const int64_t head_dim = std::max(node.attr("head_dim").integer, 2 * half);
  const Value heads = reshape(input, {input.extent(0), input.extent(1) / head_dim, head_dim});
  const Value first = slice(heads, 2, 0, half);
  const Value second = slice(heads, 2, half, 2 * half);
  const Value cos = broadcast(node.read("cos"), {0, 2}, first.shape());
  const Value sin = broadcast(inverse == 1 ? -node.read("sin") : node.read("sin"), {0, 2}, first.shape());
  const std::array products{first * cos, second * sin, second * cos, first * sin};
  const Value new_first = products[0] - products[1];
  const Value turned = concatenate(new_first, products[2] + products[3], 2);
  node.write("out",
             head_dim == 2 * half ? turned : concatenate(turned, slice(heads, 2, 2 * half, head_dim), 2));
}

void lower_position_scale(Node& node) {
  const Value input = node.read("input");
  const Value positions = node.stored("positions");
  const Value periods = positions / splat(positions, within_s32(node.attr("period").integer));
  const Value factors = unary(Kind::log, convert(periods, Element::f32) + 1) * node.attr("beta").real + 1;
  node.write("out", input * broadcast(factors, {0}, input.shape()));
}

}  // namespace ck::hlir
