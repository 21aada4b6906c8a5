// A reply is read as text in which each special token that matters is one byte that UTF-8 never has. So a
// marker is found the same way whether a vocabulary has a token for it or not, and its spelling is only text.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer.hpp"

namespace ck {

class Markers {
 public:
  explicit Markers(const Tokenizer& tokenizer) : tokenizer_(&tokenizer) {}

  static bool is_code(char byte) { return static_cast<uint8_t>(byte) >= first_code; }
  static bool has_code(std::string_view text);
  static std::string without_codes(std::string_view text);

  /// `text` with a code for each special token that it spells within <> or [].
  std::string encode(std::string_view text);
  /// None for a token that encode() has not met.
  std::optional<char> code_of(TokenId id) const;
  TokenId token_of(char code) const { return ids_.at(index_of(code)); }
  const std::string& spelling_of(char code) const { return spellings_.at(index_of(code)); }

 private:
  static constexpr uint8_t first_code = 0xF5;
  static size_t index_of(char code) { return static_cast<uint8_t>(code) - first_code; }

  const Tokenizer* tokenizer_;
  std::vector<TokenId> ids_;
  std::vector<std::string> spellings_;
};

/// How the start of a text that may still grow compares with a marker.
struct Match {
  enum State { no, undecided, yes };

  State state = no;
  /// Of the text that has matched.
  size_t size = 0;
};

inline constexpr std::string_view letters_and_digits =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
inline constexpr std::string_view white_space = " \t\r\n";
inline bool is_white_space(char byte) { return white_space.find(byte) != std::string_view::npos; }
size_t leading_white_space(std::string_view text);
std::string_view without_trailing_white_space(std::string_view text);

/// An empty marker never matches.
Match match_marker(std::string_view text, std::string_view marker);

/// In a pattern, a space, a line break and `~` each stand for any white space or none, and are written as
/// themselves, but `~` as nothing. `^` is one space, and `*` a letter or a digit.
inline bool is_gap(char symbol) { return symbol == ' ' || symbol == '\n' || symbol == '~'; }
Match match_pattern(std::string_view text, std::string_view pattern);

}  // namespace ck
