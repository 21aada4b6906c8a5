#pragma once

#include <functional>

namespace ck::conformance {

/// Runs `action` and fails if it takes memory from the heap, even for a moment.
void forbid_allocation(const std::function<void()>& action);

}  // namespace ck::conformance
