#pragma once

#include "generate/scheduler.hpp"

namespace ck {

/// The model's window, halved until the cache of one such text takes no more than its share of the memory. It
/// stops at the usual context, for which loading then tells what is lacking. Of the options, the context is
/// not read.
int64_t largest_context(Engine& engine, const SchedulerOptions& options);

}  // namespace ck
