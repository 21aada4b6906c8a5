#pragma once

#include "model/blocks/builder.hpp"

namespace ck {

/// The graph's inputs, and the start of the residual stream. Its parts are "embedding", "type_embedding",
/// "position_embedding" and "embedding_norm".
Activation add_embedding(GraphBuilder& builder);

}  // namespace ck
