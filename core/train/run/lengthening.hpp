// A run that is resumed with more steps than it had.
#pragma once

#include "train/run/checkpoint.hpp"

namespace ck {

/// The schedule on which the run in `state` goes on, where its settings alone would give `wanted`.
/// If that has more steps, the state becomes that of the longer run, which has not finished.
Schedule resumed_schedule(RunState& state, Schedule wanted, bool warmup_is_given);

/// Fills in the values from the result that a run has left in `folder`.
void read_result(const fs::path& folder, bool is_adapter, std::span<const Parameter> parameters);

}  // namespace ck
