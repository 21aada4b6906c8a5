// Large weights of which a step reads only a few rows. They are left in their files.
#pragma once

#include <set>
#include <string>

#include "ops/registry.hpp"

namespace ck {

/// A smaller table is loaded, so that a small model needs its files no longer.
inline constexpr int64_t min_table_bytes = 16 << 20;
/// An encoder reads rows all the time, and in a small one that would be a hundredth of its work.
inline constexpr int64_t min_encoder_table_bytes = 64 << 20;

/// Whether the op picks among the argument's rows: it is a matrix whose first axis no other argument has.
bool is_looked_up(const OpSpec& spec, const ArgSpec& arg);

/// The weights of at least that size that every node only looks up. Aliases are not among them.
std::set<std::string> large_tables(const Graph& graph, const OpRegistry& ops = OpRegistry());

/// set_weight_dtype, but large tables are not quantised, as that would save no memory.
void set_dtype_of_loaded_weights(Graph& graph, DType dtype);

}  // namespace ck
