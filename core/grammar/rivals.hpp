// `oneOf` and `not` need a value to fail a schema. That is proved when compiling, or they are refused.
#pragma once

#include "grammar/shapes.hpp"

namespace ck::grammar {

/// The alternative's shape, narrowed so that nothing that is written for it satisfies one of its rivals.
Shape without_rivals(Shapes& shapes, const Alternative& alternative);

}  // namespace ck::grammar
