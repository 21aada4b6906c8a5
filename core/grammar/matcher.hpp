#pragma once

#include <memory>
#include <span>
#include <vector>

#include "grammar/grammar.hpp"
#include "grammar/vocabulary.hpp"

namespace ck::grammar {

struct MatchOptions {
  /// The tokens that end an answer. They are allowed where it may end, and are never taken for text.
  std::vector<TokenId> stop_tokens;
  /// Whether the answer is decoded by a TextStream without context, which may drop its leading space.
  bool starts_text = false;
};

/// Follows one answer through a grammar. Whatever it allows can be finished.
class Matcher {
 public:
  /// The vocabulary must stay in place.
  Matcher(std::shared_ptr<const Grammar> grammar, const Vocabulary& vocabulary, MatchOptions options = {});
  Matcher(Matcher&&) noexcept;
  Matcher& operator=(Matcher&&) noexcept;
  ~Matcher();

  /// Sets the logits of all tokens that may not come next to minus infinity. The row may have any length.
  /// Fails if the answer may not end and no token is left, as when the vocabulary lacks a letter.
  void mask(std::span<float> logits);
  /// Moves past the token. If it may not come next, returns false and stays.
  [[nodiscard]] bool accept(TokenId token);
  /// Whether the answer so far is a whole one.
  bool may_end() const;
  /// Whether nothing but a stop token can follow.
  bool must_end() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ck::grammar
