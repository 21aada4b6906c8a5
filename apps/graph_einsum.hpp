#pragma once

#include "cli/command_line.hpp"

namespace ck::cli {

/// `ckgraph einsum`
int graph_einsum(const Arguments& arguments);

}  // namespace ck::cli
