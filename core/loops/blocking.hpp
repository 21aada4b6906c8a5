#pragma once

#include "loops/optimizer.hpp"

namespace ck::loops {

/// How much of each dimension a kernel should take at once; 1 leaves it outside. The choice lowers an
/// estimate of the time for a kernel that packs a block of each input, multiplies, and stores a block.
/// The estimate knows no machine, so that a sum has the same order on all of them.
std::vector<int64_t> choose_blocks(const Dimensions& dimensions, const Options& options);

}  // namespace ck::loops
