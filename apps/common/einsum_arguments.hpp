#pragma once

#include "common/command_line.hpp"
#include "ir/graph.hpp"

namespace ck::cli {

/// The SPEC argument of an einsum, and the options that complete it.
struct EinsumArguments {
  std::string notation;
  std::optional<std::string> sizes;
  DType dtype = DType::fp32;

  void add_to(CommandLine& line);
  Graph graph() const;
};

}  // namespace ck::cli
