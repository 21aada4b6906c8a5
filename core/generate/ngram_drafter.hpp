#pragma once

#include <array>

#include "generate/drafter.hpp"

namespace ck {

/// Guesses that the text goes on as it did after the longest earlier match of its last tokens. It scores a
/// guess at every position, drafted or not, so it backs off and comes back without wasting a row.
class NgramDrafter final : public Drafter {
 public:
  void follow(std::span<const TokenId> tokens) override;
  size_t draft(std::span<const TokenId> tokens, std::span<TokenId> room, DraftBudget budget) override;

  /// That the next guess is right.
  double chance() const { return strength_ == 0 ? 0 : rates_[kind_of(strength_)].value(); }

 private:
  static size_t kind_of(int64_t strength);
  void search(std::span<const TokenId> tokens);

  /// Where the guess stands in the tokens.
  int64_t source_ = 0;
  /// The length of the match before it, with a bonus near `anchor_`. 0 if there is none.
  int64_t strength_ = 0;
  /// Where a long match was last followed. After a small edit, a copy goes on close to it.
  int64_t anchor_ = -1;
  std::array<HitRate, 7> rates_{0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9};
};

}  // namespace ck
