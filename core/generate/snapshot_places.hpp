// Where the scheduler takes snapshots of a prompt's recurrent state. Each cut costs a pass over the weights.
#pragma once

#include <vector>

#include "generate/scheduled_job.hpp"

namespace ck {

/// Sets the stops of a job that starts. `partings` has the length that it shares with each known text.
void plan_stops(ScheduledJob& entry, std::vector<int64_t> partings);
/// Has a running job stop at `length`, or shortly before if it does so anyway. Returns where, or 0 if it has
/// just passed such a place.
int64_t stop_near(ScheduledJob& entry, int64_t length);
/// Whether the job's text is to have a snapshot where its step has just ended. Forgets the stops behind it.
/// With `has_plenty`, long prompts also get some that nothing has asked for.
bool snapshot_is_due(ScheduledJob& entry, bool has_plenty);

}  // namespace ck
