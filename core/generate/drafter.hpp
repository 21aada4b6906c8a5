// Guessing at the next tokens, and judging how many guesses are worth their rows.
#pragma once

#include <cstdint>
#include <span>

#include "text/token.hpp"

namespace ck {

/// Grows a draft for as long as its next token raises the tokens that a step is expected to give in its time.
class DraftBudget {
 public:
  /// `batch` is the count of requests that the step serves anyway. With `is_recurrent`, a draft costs a
  /// snapshot, and after a wrong token the next step computes the rows before it again.
  explicit DraftBudget(int64_t batch, bool is_recurrent = false);

  /// `chance` is that the token is right if those before it are. `effort` is the time that guessing it
  /// would still take, in steps of one row.
  bool pays(double chance, double effort = 0) const;
  void add(double chance);

 private:
  double setback(double chance) const;

  int64_t batch_;
  bool is_recurrent_;
  int64_t rows_;
  double expected_tokens_;
  double all_right_ = 1;
};

/// How often a kind of guess has been right of late.
class HitRate {
 public:
  /// Not explicit, so that a table of priors can be a list of numbers.
  constexpr HitRate(double prior) : value_(prior) {}

  double value() const { return value_; }
  void note(bool hit) { value_ += ((hit ? 1 : 0) - value_) / memory; }

 private:
  static constexpr double memory = 16;
  double value_;
};

/// The guesses for one request. They decide how fast it is, and never what it says.
class Drafter {
 public:
  virtual ~Drafter() = default;

  /// Called with the prompt and the answer so far, once for each new token.
  virtual void follow(std::span<const TokenId> tokens) = 0;
  /// Writes guesses at what follows those same tokens to the start of `room`, and returns their count.
  virtual size_t draft(std::span<const TokenId> tokens, std::span<TokenId> room, DraftBudget budget) = 0;
};

}  // namespace ck
