#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer_spec.hpp"

namespace ck {

/// A vocabulary and its merges: turns one word into tokens.
class Bpe {
 public:
  /// What encode() keeps from word to word, so that it need not allocate for each.
  class Workspace {
    friend class Bpe;
    struct Symbol {
      TokenId id;
      int32_t previous, next;
    };

    std::vector<TokenId> characters_;
    std::vector<Symbol> symbols_;
    std::vector<uint64_t> queue_;  ///< A heap of possible merges: the rank, then the position.
  };

  explicit Bpe(BpeSpec spec);

  std::optional<TokenId> find(std::string_view token) const;
  /// Empty for an id outside the vocabulary.
  std::string_view spelling(TokenId id) const;

  /// Appends to `out`. No merge makes one of the sorted `forbidden` tokens.
  void encode(std::string_view word, std::span<const TokenId> forbidden, Workspace& workspace,
              std::vector<TokenId>& out) const;

 private:
  static constexpr TokenId none = -1;
  struct Merge {
    TokenId left = none, right = none, result = none;
    uint32_t rank = 0;
  };

  TokenId require(std::string_view token) const;
  std::vector<Merge> listed_merges(std::span<const std::pair<std::string, std::string>> pairs) const;
  std::vector<Merge> scored_merges(std::span<const double> scores) const;
  std::vector<Merge> ordered_merges(std::span<const TokenId> order) const;
  void append_ways_to_make(TokenId id, uint32_t rank, std::vector<Merge>& merges) const;
  void add_merges(std::span<const Merge> merges);
  size_t id_slot(std::string_view token) const;
  size_t merge_slot(TokenId left, TokenId right) const;
  size_t seam(TokenId left, TokenId right) const;
  void look_up_characters(std::string_view word, std::vector<TokenId>& out) const;
  bool spell_in_bytes(std::string_view character, std::vector<TokenId>& out) const;
  void merge(std::span<const TokenId> characters, std::span<const TokenId> forbidden, Workspace& workspace,
             std::vector<TokenId>& out) const;

  std::vector<std::string> vocabulary_;
  // Flat hash tables with linear probing, which fill much faster than std::unordered_map.
  std::vector<TokenId> ids_;
  std::vector<Merge> merges_;
  std::array<TokenId, 0x800> short_characters_;  ///< By code point: most look-ups need no hashing.
  std::array<TokenId, 256> fallback_bytes_;

  std::bitset<1 << 16> seams_;  ///< The pairs of bytes that meet in some merge.
  TokenId unknown_ = none;
  bool fuse_unknown_;
  bool ignore_merges_;
};

}  // namespace ck
