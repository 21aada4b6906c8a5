#pragma once

#include "model/blocks/builder.hpp"

namespace ck {

/// The graph's inputs, and the start of the residual stream. Its parts are "embedding" and
/// "position_embedding".
Activation add_embedding(GraphBuilder& builder);

}  // namespace ck
