#pragma once

#include <cstdint>

#include "ir/graph.hpp"

namespace ck {

inline constexpr size_t max_nodes = 100'000;
inline constexpr size_t max_buffers = 300'000;
inline constexpr size_t max_rank = 16;
inline constexpr int64_t max_buffer_bytes = int64_t{1} << 42;

/// The checks that need no op specs: names, shapes, aliases, and that `config` tells the truth.
void check_structure(const Graph& graph);

/// The elements of all weights, with those that are shared counted once.
uint64_t parameter_count(const Graph& graph);

/// The keys of `config` that have no effect on what is computed.
std::vector<std::string> unread_config_keys(const Graph& graph);

}  // namespace ck
