#pragma once

#include "plan/plan.hpp"

namespace ck {

/// Fills in the plan's residents and offsets. Weights and state lie in the order of first use.
/// Activations share memory wherever their lifetimes do not overlap.
void plan_memory(Plan& plan);

}  // namespace ck
