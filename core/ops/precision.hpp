// Which dtype each buffer gets when a user names one for the model.
#pragma once

#include "ops/registry.hpp"

namespace ck {

/// The weights that are held in the model's dtype, and the dtypes that all their readers take. They are those
/// with two axes that need not be fp32, and stacks that an op can take quantised. Aliases are among them. The
/// graph need not be valid.
ByName<ck_dtype_set> matrix_dtypes(const Graph& graph, const OpRegistry& ops = OpRegistry());

/// Keeps the weight matrices in `dtype`, and the state in fp32 for fp32 and in fp16 otherwise.
/// Vectors, such as biases and norm weights, stay as they are, and so does what `ops` knows to be running
/// state. So do, for a quantised dtype, a table of positions, a router and a matrix whose rows are not whole
/// blocks; and for any dtype, a matrix that one of its readers cannot take in it.
/// An encoder's table of token types, and its matrices after pooling, are not quantised either.
/// With q4_0, the output head is q8_0. An adapter's matrices are never narrowed.
void set_weight_dtype(Graph& graph, DType dtype, const OpRegistry& ops = OpRegistry());

}  // namespace ck
