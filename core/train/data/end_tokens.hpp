#pragma once

#include <optional>
#include <span>
#include <vector>

#include "text/tokenizer.hpp"

namespace ck {

/// Tells which token ends a text or an answer. A base model's configs do not know that of its template.
class EndTokens {
 public:
  /// `stop_ids` are those of the configs, and last the tokenizer's own.
  EndTokens(const Tokenizer& tokenizer, std::vector<TokenId> stop_ids);

  /// For data that brings none.
  std::optional<TokenId> usual() const;
  /// Where the turn ends in `closing`, the template's markup after an answer. Calls of tools have
  /// markers of their own before that.
  std::optional<size_t> find_in(std::span<const TokenId> closing, bool after_calls) const;
  /// The special token that `ids` end with, but for white space.
  std::optional<TokenId> special_at_end(std::span<const TokenId> ids) const;

 private:
  bool is_special(TokenId id) const;
  bool is_tag(TokenId id) const;

  const Tokenizer& tokenizer_;
  std::vector<TokenId> stop_ids_;
  /// Sorted.
  std::vector<TokenId> special_ids_;
};

}  // namespace ck
