#pragma once

#include "plan/kernel_choice.hpp"

namespace ck {

/// Applies the ops' fusion rules. A fusion is made only where a kernel takes the result that ranks no
/// lower than the kernels of its parts, so it never bypasses a preferred backend.
void fuse(Graph& graph, const OpRegistry& ops, const KernelTable& kernels);

}  // namespace ck
