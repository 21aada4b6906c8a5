#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/token.hpp"

namespace ck {

/// The spellings of a tokenizer's own tokens, by id and the other way round.
class Vocabulary {
 public:
  /// For the models whose work on a word grows with the longest token.
  static constexpr size_t max_token_bytes = 1024;

  /// An unused id is empty. Of two equal spellings, the later is found.
  explicit Vocabulary(std::vector<std::string> spellings);

  TokenId size() const { return static_cast<TokenId>(spellings_.size()); }
  /// Empty for an id outside the vocabulary.
  std::string_view spelling(TokenId id) const {
    return id < 0 || id >= size() ? std::string_view() : spellings_[id];
  }
  std::optional<TokenId> find(std::string_view token) const;
  TokenId require(std::string_view token) const;
  /// The token such as <0x0A>.
  std::optional<TokenId> find_byte(char byte) const;
  /// In bytes. Fails if it is over the limit.
  size_t longest_token() const;

 private:
  static constexpr TokenId none = -1;

  size_t slot_of(std::string_view token) const;

  std::vector<std::string> spellings_;
  /// A flat hash table with linear probing, which fills much faster than std::unordered_map.
  std::vector<TokenId> ids_;
};

}  // namespace ck
