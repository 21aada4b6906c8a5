#pragma once

#include <cstdint>

namespace ck {

/// What this process can still take, within the machine's memory, the cgroup's limit, `ulimit -v` and
/// `ulimit -d`.
int64_t available_memory();

}  // namespace ck
