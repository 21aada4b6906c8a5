#pragma once

#include <span>
#include <string>

#include "ops/registry.hpp"

namespace ck {

/// The int32 input of a graph with dropout. A row's masks follow from its entry.
inline constexpr const char* dropout_keys_input = "dropout_keys";

struct DropoutSite {
  std::string node;
  /// An input or an output of that node. Empty for an op that draws the mask itself, as attention does.
  std::string arg;
  double rate = 0;
};

/// Each site has its place in the list as its salt, and so masks of its own.
void add_dropout(Graph& graph, std::span<const DropoutSite> sites, const OpRegistry& ops);

}  // namespace ck
