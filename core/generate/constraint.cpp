#include "generate/constraint.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "support/error.hpp"

namespace ck {

Constraint::Constraint(grammar::Matcher matcher, TokenRules& rules, bool may_stop)
    : matcher_(std::move(matcher)), bans_(std::exchange(rules, {})), may_stop_(may_stop) {
  rules.sequence_bias = std::exchange(bans_.sequence_bias, {});
  rules.encoder_repetition_penalty = std::exchange(bans_.encoder_repetition_penalty, 1);
}

std::span<const float> Constraint::narrow(std::span<const float> logits, std::span<const TokenId> history,
                                          AnswerBounds answer) {
  narrowed_.assign(logits.begin(), logits.end());
  if (!bans_.empty()) {
    apply_bans(bans_, narrowed_, history, answer);
    mask();
    const auto is_left = [](float logit) { return logit > std::numeric_limits<float>::lowest(); };
    if (std::ranges::any_of(narrowed_, is_left)) return narrowed_;
    narrowed_.assign(logits.begin(), logits.end());
  }
  mask();
  return narrowed_;
}

void Constraint::mask() {
  matcher_.mask(narrowed_);
  if (may_stop_) return;
  for (const TokenId id : bans_.eos_token_id) {
    if (id >= 0 && id < std::ssize(narrowed_)) narrowed_[id] = -INFINITY;
  }
}

void Constraint::accept(TokenId token) {
  if (!matcher_.accept(token)) fail("token {} does not fit the request's schema or tools", token);
}

}  // namespace ck
