#pragma once

#include <array>
#include <vector>

#include "generate/drafter.hpp"

namespace ck {

/// Guesses that the answer follows a text that the request has given, and finds its place there again after
/// an edit.
class PredictionDrafter final : public Drafter {
 public:
  PredictionDrafter(std::vector<TokenId> prediction, int64_t prompt_size)
      : prediction_(std::move(prediction)), prompt_size_(prompt_size) {}

  void follow(std::span<const TokenId> tokens) override;
  size_t draft(std::span<const TokenId> tokens, std::span<TokenId> room, DraftBudget budget) override;

  /// Of the tokens that were drafted, those that came and those that did not.
  int64_t accepted() const { return accepted_; }
  int64_t rejected() const { return drafted_ - accepted_; }

 private:
  HitRate& rate_after(int64_t matched);
  void search(std::span<const TokenId> answer);

  std::vector<TokenId> prediction_;
  int64_t prompt_size_;
  /// Where the guess stands in the prediction, and how many tokens before it are the answer's last.
  int64_t next_ = 0;
  int64_t matched_ = 0;
  /// Where it was last followed for long. After an edit, it goes on soon after that.
  int64_t anchor_ = 0;
  std::array<HitRate, 4> rates_{0.4, 0.6, 0.8, 0.9};
  /// Of the last draft, those that are still to come.
  int64_t pending_ = 0;
  int64_t drafted_ = 0;
  int64_t accepted_ = 0;
};

}  // namespace ck
