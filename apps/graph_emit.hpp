#pragma once

#include "cli/command_line.hpp"

namespace ck::cli {

/// `ckgraph emit`.
int graph_emit(const Arguments& arguments);

}  // namespace ck::cli
