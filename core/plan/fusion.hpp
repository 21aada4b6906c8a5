#pragma once

#include <string>
#include <vector>

#include "plan/kernel_choice.hpp"

namespace ck {

/// A fusion that some kernel would have run, but that was not made.
struct MissedFusion {
  /// Such as "linear + add".
  std::string parts;
  std::string op;
  std::string cause;
  /// For each place, the first of its nodes.
  std::vector<std::string> nodes;
};

struct FusionNotes {
  std::vector<MissedFusion> missed;
  /// As in KernelChoice, for the nodes that were fused away. Each is here once.
  std::vector<std::string> declined;
};

/// Applies the ops' fusion rules. A fusion is made only where a kernel takes the result that ranks no
/// lower than the kernels of its parts, so it never bypasses a preferred backend.
FusionNotes fuse(Graph& graph, const OpRegistry& ops, const KernelTable& kernels);

}  // namespace ck
