// Which dtype each buffer gets when a user names one for the model.
#pragma once

#include "ops/registry.hpp"

namespace ck {

/// What a user may name for a model's weights. q4_k and q5_k stand for the mixes q4_k_m and q5_k_m.
inline constexpr ck_dtype_set weight_dtypes = bit(DType::fp32) | bit(DType::bf16) | bit(DType::fp16) |
                                              bit(DType::q8_0) | bit(DType::q4_0) | bit(DType::q4_k) |
                                              bit(DType::q5_k) | bit(DType::q6_k);

/// One of those, by its own name or its mix's, in any letter case.
std::optional<DType> parse_weight_dtype(std::string_view name);
/// Such as "bf16" or "q4_k_m".
std::string weight_dtype_name(DType dtype);
/// All their names, for a message.
std::string describe_weight_dtypes();

/// The weights that are held in the model's dtype, and the dtypes that all their readers take. They are those
/// with two axes that need not be fp32, and stacks that an op can take quantised. Aliases are among them. The
/// graph need not be valid.
ByName<ck_dtype_set> matrix_dtypes(const Graph& graph, const OpRegistry& ops = OpRegistry());

/// Keeps the weight matrices in `dtype`, and the state in fp32 for fp32 and in fp16 otherwise.
/// Vectors, such as biases and norm weights, stay as they are, and so does what `ops` knows to be running
/// state. So do, for a quantised dtype, a table of positions, a router and a matrix whose rows are not whole
/// blocks; and for any dtype, a matrix that one of its readers cannot take in it.
/// An encoder's table of token types, and its matrices after pooling, are not quantised either.
/// With q4_0, the output head is q8_0. A K dtype gives its Mix. An adapter's matrices are never narrowed.
void set_weight_dtype(Graph& graph, DType dtype, const OpRegistry& ops = OpRegistry());

/// The same, but every quantised dtype gives its Mix, as llama.cpp's quantiser would.
void set_mixed_dtypes(Graph& graph, DType dtype, const OpRegistry& ops = OpRegistry());

}  // namespace ck
