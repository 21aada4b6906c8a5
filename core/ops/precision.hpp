// Which dtype each buffer gets when a user names one for the model.
#pragma once

#include "ir/graph.hpp"

namespace ck {

/// Keeps the weight matrices in `dtype`, and the state in fp32 for fp32 and in fp16 otherwise.
/// Vectors, such as biases and norm weights, stay as they are. So do, for a quantised dtype, a table
/// of positions and a matrix whose rows are not whole blocks. With q4_0, the output head is q8_0.
/// An adapter's matrices are never narrowed.
void set_weight_dtype(Graph& graph, DType dtype);

}  // namespace ck
