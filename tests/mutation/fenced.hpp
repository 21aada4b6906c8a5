#pragma once

#include "conformance/harness/guarded.hpp"
#include "runtime/weight_store.hpp"

namespace ck::test {

/// Runs a plan with no arenas, in which an overrun would go unseen. Each buffer and each node's scratch has
/// just the size that the plan gives it, lies against a guard page, and but for state starts full of NaN.
/// Returns the bytes of the outputs and of the state.
ByName<std::vector<std::byte>> run_fenced(const Plan& plan, const WeightStore& weights,
                                          const ByName<Tensor>& inputs, conformance::Edge edge);

}  // namespace ck::test
