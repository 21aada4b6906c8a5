#pragma once

#include "sdk/indexed_attention.hpp"

namespace ck::simd {

/// Writes row t's scores of the blocks from `first` up to `end` to their places in `scores`.
void score_blocks(const ck_node* node, const sdk::ChosenAttention& op, int64_t t, int64_t first, int64_t end,
                  float* scores);

}  // namespace ck::simd
