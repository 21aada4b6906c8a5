// From a tensor operation to the nest that its kernel runs.
#pragma once

#include "loops/optimizer.hpp"
#include "ops/tensor_op.hpp"

namespace ck {

/// One seq loop for each id.
loops::Dimensions dimensions_of(const OpInstance& op);

/// Gives the op its nest as it is. The caller answers for the addresses.
void set_nest(OpInstance& op, const loops::Dimensions& dimensions);

/// Gives a tensor operation its optimised nest, and leaves any other op alone. Returns, for people,
/// the loops before and after each pass.
std::vector<std::string> plan_tensor_loops(OpInstance& op, const loops::Options& options);

}  // namespace ck
