// The subcommands of ckgraph that have files of their own.
#pragma once

#include "common/command_line.hpp"

namespace ck::cli {

int graph_einsum(const Arguments& arguments);
int graph_emit(const Arguments& arguments);
int graph_export(const Arguments& arguments);
int graph_show(const Arguments& arguments);

}  // namespace ck::cli
