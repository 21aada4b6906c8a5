#include "generate/prediction_drafter.hpp"

#include <algorithm>

namespace ck {

HitRate& PredictionDrafter::rate_after(int64_t matched) {
  return rates_.at(std::clamp<int64_t>(matched, 1, std::ssize(rates_)) - 1);
}

void PredictionDrafter::follow(std::span<const TokenId> tokens) {
  const bool has_guess = next_ < std::ssize(prediction_);
  const bool hit = has_guess && prediction_[next_] == tokens.back();
  if (has_guess && matched_ > 0) rate_after(matched_).note(hit);
  accepted_ += hit && pending_ > 0 ? 1 : 0;
  pending_ = hit ? pending_ - 1 : 0;
  const int64_t written = std::ssize(tokens) - prompt_size_;
  // An answer that starts as the prediction does is as sure to go on as any.
  if (hit && (matched_ >= std::ssize(rates_) || written == 1)) {
    anchor_ = ++next_;
    matched_ = std::ssize(rates_);
    return;
  }
  search(tokens.last(written));
}

// Of equal matches, the first after the anchor wins.
void PredictionDrafter::search(std::span<const TokenId> answer) {
  const int64_t size = std::ssize(prediction_);
  matched_ = 0;
  next_ = size;
  for (int64_t distance = 0; distance < size && matched_ < std::ssize(rates_); ++distance) {
    const int64_t last = (anchor_ + distance) % size;
    const int64_t most = std::min({last + 1, std::ssize(answer), std::ssize(rates_)});
    int64_t length = 0;
    while (length < most && prediction_[last - length] == answer[answer.size() - 1 - length]) ++length;
    if (length <= matched_) continue;
    matched_ = length;
    next_ = last + 1;
  }
}

size_t PredictionDrafter::draft(std::span<const TokenId> /*tokens*/, std::span<TokenId> room,
                                DraftBudget budget) {
  const int64_t most = std::min(std::ssize(room), std::ssize(prediction_) - next_);
  for (pending_ = 0; pending_ < most; ++pending_) {
    const double right = rate_after(matched_ + pending_).value();
    if (!budget.pays(right)) break;
    budget.add(right);
    room[pending_] = prediction_[next_ + pending_];
  }
  drafted_ += pending_;
  return pending_;
}

}  // namespace ck
