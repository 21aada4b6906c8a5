#pragma once

#include <span>
#include <vector>

#include "grammar/matcher.hpp"
#include "text/token_rules.hpp"

namespace ck {

/// Holds an answer to its grammar. That comes before the model's own rules: where they would ban or overrule
/// every token that it allows, they give way.
class Constraint {
 public:
  /// Takes over those of `rules` that ban or force tokens. The rest can only weigh what a mask has left.
  /// Unless `may_stop`, the end tokens never come.
  Constraint(grammar::Matcher matcher, TokenRules& rules, bool may_stop);

  /// The logits of the tokens that may come next. They last until the next call.
  std::span<const float> narrow(std::span<const float> logits, std::span<const TokenId> history,
                                AnswerBounds answer);
  /// Of a token that narrow() has left, and that is no end token.
  void accept(TokenId token);
  bool is_complete() const { return matcher_.must_end(); }

 private:
  void mask();

  grammar::Matcher matcher_;
  TokenRules bans_;
  bool may_stop_;
  std::vector<float> narrowed_;
};

}  // namespace ck
