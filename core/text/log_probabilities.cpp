#include "text/log_probabilities.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "support/error.hpp"

namespace ck {

TokenScore score_token(std::span<const float> logits, TokenId token, int64_t best_count) {
  const float highest = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - highest);
  if (!std::isfinite(total)) fail("the model's logits are not finite");
  const double log_total = std::log(total) + highest;

  TokenScore score{.logprob = static_cast<float>(logits[token] - log_total)};
  std::vector<ScoredToken>& best = score.best;
  for (TokenId id = 0; best_count > 0 && id < std::ssize(logits); ++id) {
    if (std::ssize(best) == best_count) {
      if (logits[id] <= best.back().logprob) continue;
      best.pop_back();
    }
    best.insert(std::ranges::upper_bound(best, logits[id], std::greater{}, &ScoredToken::logprob),
                {id, logits[id]});
  }
  for (ScoredToken& entry : best) entry.logprob = static_cast<float>(entry.logprob - log_total);
  return score;
}

}  // namespace ck
