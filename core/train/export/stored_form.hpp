// Turns a graph's weights back into the tensors that their sources name.
#pragma once

#include <functional>
#include <vector>

#include "formats/safetensors.hpp"

namespace ck {

/// Writes `rows` rows of a weight, from `first_row` on.
using FloatRows = std::function<void(int64_t first_row, int64_t rows, float* out)>;

struct WeightValues {
  Source source;
  Shape shape;
  /// Called when the weight's turn comes, so that no more than one tensor is in memory.
  std::function<FloatRows()> open;
};

/// Joins the parts of fused tensors, cuts stacks into their pieces, and undoes transposition, transforms and
/// the order of rows. Fails unless the weights make up whole tensors, with no row in two of them, and on a
/// table in pieces. `dtype` is for matrices: vectors and stacks of biases stay fp32, as they were in
/// training.
ByName<StreamedTensor> stored_form(std::vector<WeightValues> weights, DType dtype);

}  // namespace ck
