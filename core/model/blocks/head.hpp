#pragma once

#include "model/blocks/builder.hpp"

namespace ck {

/// The logits of the last rows. Its parts are "final_norm" and "head".
void add_head(GraphBuilder& builder, const Activation& hidden);

}  // namespace ck
