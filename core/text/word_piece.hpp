#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer_spec.hpp"
#include "text/vocabulary.hpp"

namespace ck {

/// Turns one word into tokens as BERT does: always the longest that fits, from left to right.
class WordPiece {
 public:
  /// The spelling that is being looked up.
  using Workspace = std::string;

  /// The vocabulary must outlive it.
  WordPiece(const Vocabulary& vocabulary, const WordPieceSpec& spec);

  /// Appends to `out`, and uses none of the sorted `forbidden` tokens.
  void encode(std::string_view word, std::span<const TokenId> forbidden, Workspace& piece,
              std::vector<TokenId>& out) const;

 private:
  const Vocabulary& vocabulary_;
  size_t longest_token_;
  TokenId unknown_;
  std::string continuation_;
  int64_t max_word_characters_;
};

}  // namespace ck
