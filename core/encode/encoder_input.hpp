#pragma once

#include <cstdint>
#include <vector>

#include "text/token.hpp"

namespace ck {

/// A text or a pair, as an encoder's graph takes it.
struct EncoderInput {
  std::vector<TokenId> ids;
  /// For each id, which text of a pair it belongs to. Empty for all zeros.
  std::vector<int32_t> types;
  /// The tokens at the start that pooling leaves out: those of a prompt, for some models.
  int64_t unpooled = 0;
  /// And those at the end, which the model takes for padding. At least one token is not among them.
  int64_t unpooled_end = 0;
  /// The tokens that were dropped for length. Of a huge text only the start is read, so it is a lower bound.
  int64_t cut = 0;
};

}  // namespace ck
