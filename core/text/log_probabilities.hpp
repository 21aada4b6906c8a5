#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "text/token.hpp"

namespace ck {

struct ScoredToken {
  TokenId token = 0;
  float logprob = 0;
};

/// The model's own log-probabilities at one position: no temperature, penalty or filter applies.
struct TokenScore {
  float logprob = 0;
  /// The likeliest first, and of equals the lower id.
  std::vector<ScoredToken> best;
};

/// Fails unless the logits make a distribution.
TokenScore score_token(std::span<const float> logits, TokenId token, int64_t best_count);

}  // namespace ck
