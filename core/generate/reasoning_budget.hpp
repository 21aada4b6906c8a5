#pragma once

#include <limits>
#include <span>
#include <vector>

#include "language/reply_formats.hpp"
#include "text/tokenizer.hpp"

namespace ck {

/// Writes the end of a model's reasoning for it, once that has had its tokens.
class ReasoningBudget {
 public:
  ReasoningBudget(const Tokenizer& tokenizer, int64_t tokens) : tokens_(tokens) {
    const ReasoningFormat format = ReasoningFormat::of(tokenizer);
    close_ = tokenizer.encode(format.channels ? format.channels->end : format.close,
                              {.add_special_tokens = false});
  }

  /// The token that comes in place of `chosen`, in reasoning that has had `spent` tokens. It waits while a
  /// mask in `logits` forbids the end, as within a character.
  TokenId overrule(TokenId chosen, std::span<const float> logits, int64_t spent) {
    if (spent < tokens_ || close_.empty()) return chosen;
    const TokenId next = close_[written_];
    const bool is_allowed = next < std::ssize(logits) && logits[next] > std::numeric_limits<float>::lowest();
    written_ = is_allowed ? (written_ + 1) % close_.size() : 0;
    return is_allowed ? next : chosen;
  }

 private:
  int64_t tokens_;
  std::vector<TokenId> close_;
  size_t written_ = 0;
};

}  // namespace ck
