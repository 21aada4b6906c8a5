#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ck {

/// SentencePiece's precompiled normalisation: the size of a double-array trie, the trie, and the
/// replacements to which its leaves point, each ended by a zero byte.
class CharacterMap {
 public:
  /// No replacement has more bytes for each that it replaces. Unicode's longest has 11.
  static constexpr size_t max_growth = 16;

  explicit CharacterMap(std::string_view bytes);

  /// The replacement of the shortest key that begins `text`. Fails if the map is damaged there.
  std::optional<std::string_view> find(std::string_view text) const;

 private:
  uint32_t unit(size_t index) const;

  std::vector<uint32_t> units_;
  std::string replacements_;
};

}  // namespace ck
