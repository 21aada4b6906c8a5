#pragma once

#include <vector>

#include "loops/dimension.hpp"

namespace ck::loops {

/// Cuts each prim dimension that is larger than its `max_size` into a seq loop over blocks of
/// nearly equal size. Then cuts further, the innermost first and never a k dimension, until there
/// are `thread_target` independent blocks or only single tiles are left.
void split_dimensions(std::vector<Dimension>& dimensions, int64_t thread_target);

/// Shares every seq loop but those over k, whose order fixes the bits of a sum, and moves them to the front.
void create_shared_loops(std::vector<Dimension>& dimensions);

}  // namespace ck::loops
