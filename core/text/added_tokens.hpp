#pragma once

#include <bitset>
#include <functional>
#include <string_view>
#include <vector>

#include "text/marked_text.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck {

/// Finds added tokens in text: the leftmost first, and of those the longest.
class AddedTokenFinder {
 public:
  AddedTokenFinder() = default;
  explicit AddedTokenFinder(std::vector<AddedToken> tokens);

  /// Visits, in order, the tokens and the stretches of text between them.
  void split(MarkedView input, const std::function<void(TextRange)>& visit_text,
             const std::function<void(TokenId)>& visit_token) const;

 private:
  const AddedToken* longest_at_start(std::string_view text) const;

  std::vector<AddedToken> tokens_;  ///< Sorted by content.
  std::bitset<256> first_bytes_;
};

}  // namespace ck
