// An einsum as a tree of contractions.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.hpp"

namespace ck::einsum {

inline constexpr size_t max_operands = 256;
inline constexpr size_t max_indices = 64;

/// The index of each axis of a tensor, as a number into `Expression::names`.
using Ids = std::vector<int64_t>;

/// One or two earlier tensors, multiplied and summed over the ids that `result` lacks.
struct Contraction {
  std::vector<size_t> operands;
  Ids result;
};

struct Expression {
  /// Of each index: its letter, or in a tree its number.
  std::vector<std::string> names;
  std::vector<int64_t> sizes;
  /// Tensors are numbered: first the inputs, and then the result of each step. The last is the output.
  std::vector<Ids> inputs;
  std::vector<Contraction> steps;

  const Ids& ids_of(size_t tensor) const {
    return tensor < inputs.size() ? inputs[tensor] : steps[tensor - inputs.size()].result;
  }
};

/// Reads sizes such as "a=3,b=4". One without a name gets the number of its place.
ByName<int64_t> read_sizes(std::string_view text);

/// Reads NumPy's notation, as in "ab,bc,cd->ad", and chooses the order of the contractions; or reads a
/// tree, as in "[0,1],[1,2]->[0,2]". `sizes` is like "a=3,b=4", or for a tree a list in the order of ids.
Expression parse(std::string_view notation, std::string_view sizes);

/// Adds the steps that get `output` from the inputs at the least cost in operations and memory written.
/// The order is the best one for up to 12 inputs, and a greedy one for more.
void order_contractions(Expression& expression, const Ids& output);

/// Its inputs are in0, in1 and so on, and its output is out, all of `dtype`. What lies between is fp32.
Graph build_graph(const Expression& expression, DType dtype = DType::fp32);

}  // namespace ck::einsum
