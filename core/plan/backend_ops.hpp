#pragma once

#include "host/discovery.hpp"
#include "ops/registry.hpp"

namespace ck {

/// The built-in ops and those that the backends define. Fails, naming both owners, on a name used twice.
/// The backends must stay loaded while the registry is in use.
OpRegistry ops_of(const BackendSet& backends);

}  // namespace ck
