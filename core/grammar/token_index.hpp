#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "text/token.hpp"

namespace ck::grammar {

/// Tokens by their bytes. Its nodes lie in the order of a walk, so a subtree is a run of them.
class TokenTrie {
 public:
  static constexpr size_t max_depth = 1024;

  struct Node {
    uint32_t end;          ///< The first node that is not below it.
    uint32_t first_token;  ///< Of those at and below it.
    char32_t code;         ///< The character that its byte completes, or 0.
    uint16_t depth;        ///< The bytes before its own.
    uint8_t byte;
  };

  TokenTrie() = default;
  TokenTrie(std::vector<TokenId> ids, std::span<const std::optional<std::string>> spellings);

  uint32_t size() const { return static_cast<uint32_t>(nodes_.size()) - 1; }
  const Node& operator[](uint32_t index) const { return nodes_[index]; }
  /// Those that end at the nodes from `first` up to `end`.
  std::span<const TokenId> tokens(uint32_t first, uint32_t end) const {
    return {tokens_.data() + nodes_[first].first_token, tokens_.data() + nodes_[end].first_token};
  }

 private:
  std::vector<Node> nodes_;  ///< With one more at the end.
  std::vector<TokenId> tokens_;
};

/// For each token, how much of a text's room it uses up. Tables by token are padded to whole blocks.
using Costs = std::vector<uint16_t>;
constexpr uint16_t prohibitive = UINT16_MAX;
constexpr size_t token_block = 32;

/// The tokens as they decode at some place in a text.
struct Spellings {
  explicit Spellings(std::vector<std::optional<std::string>> by_id);

  /// Nothing for a token that is not text.
  std::vector<std::optional<std::string>> bytes;
  /// Whole characters that a JSON string holds as they are: nearly all tokens.
  TokenTrie plain;
  TokenTrie others;
  std::vector<TokenId> empty;
  /// The characters of each plain token.
  Costs lengths;
};

struct TokenIndex {
  Spellings later;
  /// At the start of a text, if that differs.
  std::optional<Spellings> first;
};

}  // namespace ck::grammar
