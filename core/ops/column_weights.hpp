// Guesses from a model's weights alone which columns of a matrix meet large inputs, so that a quantiser can
// round those with more care.
#pragma once

#include <memory>

#include "ir/weight_source.hpp"

namespace ck {

/// Supplies what `weights` does, but where that would round a matrix of `graph` to one of the
/// `searched_dtypes`, the errors are weighed by column. Stacks of matrices are not. Null gives null.
std::shared_ptr<const WeightSource> with_weighted_columns(const Graph& graph,
                                                          std::shared_ptr<const WeightSource> weights);

}  // namespace ck
