#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer_spec.hpp"
#include "text/vocabulary.hpp"

namespace ck {

/// Turns one word into tokens by merging its characters.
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

  /// The vocabulary must outlive it.
  Bpe(const Vocabulary& vocabulary, const BpeSpec& spec);

  /// Appends to `out`. No merge makes one of the sorted `forbidden` tokens.
  void encode(std::string_view word, std::span<const TokenId> forbidden, Workspace& workspace,
              std::vector<TokenId>& out) const;

 private:
  static constexpr TokenId none = -1;
  struct Merge {
    TokenId left = none, right = none, result = none;
    uint32_t rank = 0;
  };

  std::vector<Merge> listed_merges(std::span<const std::pair<std::string, std::string>> pairs) const;
  std::vector<Merge> scored_merges(std::span<const double> scores) const;
  std::vector<Merge> ordered_merges(std::span<const TokenId> order) const;
  void append_ways_to_make(TokenId id, uint32_t rank, std::vector<Merge>& merges) const;
  void add_merges(std::span<const Merge> merges);
  size_t merge_slot(TokenId left, TokenId right) const;
  size_t seam(TokenId left, TokenId right) const;
  void look_up_characters(std::string_view word, std::vector<TokenId>& out) const;
  bool spell_in_bytes(std::string_view character, std::vector<TokenId>& out) const;
  void merge(std::span<const TokenId> characters, std::span<const TokenId> forbidden, Workspace& workspace,
             std::vector<TokenId>& out) const;

  const Vocabulary& vocabulary_;
  std::vector<Merge> merges_;                    ///< A flat hash table with linear probing.
  std::array<TokenId, 0x800> short_characters_;  ///< By code point: most look-ups need no hashing.
  std::array<TokenId, 256> fallback_bytes_;

  std::bitset<1 << 16> seams_;  ///< The pairs of bytes that meet in some merge.
  TokenId unknown_ = none;
  bool fuse_unknown_;
  bool ignore_merges_;
};

}  // namespace ck
