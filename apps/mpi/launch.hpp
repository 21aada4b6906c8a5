#pragma once

#include <memory>

#include "host/ranks.hpp"

namespace ck {

/// The ranks that mpirun or srun has started, or else this process alone.
std::unique_ptr<Ranks> join_ranks();

}  // namespace ck
