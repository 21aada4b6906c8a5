// Qwen4's layout: Qwen3.5's blocks on several residual streams, and attention with an indexer.
#pragma once

#include "model/families/qwen3_5.hpp"

namespace ck::families::qwen4 {

Decoder read_dense(const Json& config, int64_t default_index_heads);
/// Fails unless the sizes fit.
void adopt(Decoder& decoder, const Streams& streams, const Indexer& indexer,
           const std::string& gate_activation);
Family with_layout(Family family);

}  // namespace ck::families::qwen4
