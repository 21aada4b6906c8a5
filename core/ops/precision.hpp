// Which dtype each buffer gets when a user names one for the model.
#pragma once

#include <set>
#include <string>

#include "ops/registry.hpp"

namespace ck {

/// The weights that are held in the model's dtype: those with two axes, and stacks of them that an op
/// can take quantised. Aliases are among them. The graph need not be valid.
std::set<std::string> weight_matrices(const Graph& graph, const OpRegistry& ops = OpRegistry());

/// Keeps the weight matrices in `dtype`, and the state in fp32 for fp32 and in fp16 otherwise.
/// Vectors, such as biases and norm weights, stay as they are, and so does what `ops` knows to be running
/// state. So do, for a quantised dtype, a table of positions and a matrix whose rows are not whole blocks.
/// With q4_0, the output head is q8_0. An adapter's matrices are never narrowed.
void set_weight_dtype(Graph& graph, DType dtype, const OpRegistry& ops = OpRegistry());

}  // namespace ck
