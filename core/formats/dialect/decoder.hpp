// The one decoder that the dialect describes: every model has the same buffers and the same steps.
#pragma once

#include "dialect/document.hpp"

namespace ck::dialect {

inline constexpr const char* embedding_name = "token_emb";
inline constexpr const char* position_table_name = "pos_emb";
inline constexpr const char* head_name = "lm_head_weight";

enum class Pass { forward, backward };

const std::vector<Buffer>& decoder_buffers();
/// Layer 0 comes first in either pass.
std::vector<Node> decoder_nodes(Pass pass, int layers);

/// Whether the buffer has a row for each position, and not for each token of a step.
bool is_position_table(const Buffer& buffer);

}  // namespace ck::dialect
