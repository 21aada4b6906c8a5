#pragma once

#include "cli/command_line.hpp"

namespace ck::cli {

/// `ckgraph show`
int graph_show(const Arguments& arguments);

}  // namespace ck::cli
