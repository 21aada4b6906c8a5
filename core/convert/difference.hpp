#pragma once

#include <optional>
#include <string>

#include "ir/graph.hpp"

namespace ck {

/// The first thing that `graph` computes otherwise than `other`, in words such as "node 'a' has eps 0.1, not
/// 0.2". Numbers may differ by their rounding to fp32. Dtypes and where weights are stored do not count.
std::optional<std::string> find_difference(const Graph& graph, const Graph& other);

}  // namespace ck
