#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "text/tokenizer_spec.hpp"
#include "text/vocabulary.hpp"

namespace ck {

/// Turns one word into the tokens whose scores have the highest sum.
class Unigram {
 public:
  /// The best way to a place in the word, by its last token.
  struct Path {
    double score = 0;
    TokenId token = 0;
    uint32_t token_bytes = 0;  ///< 0 until a way is found.
  };
  using Workspace = std::vector<Path>;

  /// The vocabulary must outlive it.
  Unigram(const Vocabulary& vocabulary, UnigramSpec spec);

  /// Appends to `out`, and uses none of the sorted `forbidden` tokens.
  void encode(std::string_view word, std::span<const TokenId> forbidden, Workspace& paths,
              std::vector<TokenId>& out) const;

 private:
  static constexpr TokenId none = -1;

  void find_paths(std::string_view word, std::span<const TokenId> forbidden, Workspace& paths) const;
  void append_unknown_backwards(std::string_view run, std::vector<TokenId>& out) const;

  const Vocabulary& vocabulary_;
  size_t longest_token_;
  std::vector<double> scores_;
  TokenId unknown_;
  double unknown_score_;
  bool byte_fallback_;
};

}  // namespace ck
