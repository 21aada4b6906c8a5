#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace ck::utf8 {

constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

struct Character {
  /// An unfinished character is the start of a valid one, cut off by the end of the text.
  enum class State { valid, unfinished, invalid };

  char32_t code;
  size_t size;  ///< If it is not valid, of the bytes that one U+FFFD stands for.
  State state;

  bool valid() const { return state == State::valid; }
};

constexpr bool is_continuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

Character decode_multibyte(std::string_view text);

/// The first character of a text that is not empty.
inline Character front(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  return lead < 0x80 ? Character{lead, 1, Character::State::valid} : decode_multibyte(text);
}

/// The last character of a valid text that is not empty.
inline Character back(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && is_continuation(text[start])) --start;
  return front(text.substr(start));
}

/// The size of the longest start of `text` that is made of whole, valid characters.
inline size_t valid_size(std::string_view text) {
  size_t size = 0;
  while (size < text.size()) {
    const Character next = front(text.substr(size));
    if (!next.valid()) break;
    size += next.size;
  }
  return size;
}

/// The code points from `first` to `last`, both included.
struct Range {
  char32_t first, last;
};

inline bool contains(std::span<const Range> sorted, char32_t code) {
  const auto range = std::ranges::lower_bound(sorted, code, {}, &Range::last);
  return range != sorted.end() && range->first <= code;
}

/// Unicode's White_Space property.
constexpr Range white_space[] = {{0x9, 0xD},       {0x20, 0x20},     {0x85, 0x85},     {0xA0, 0xA0},
                                 {0x1680, 0x1680}, {0x2000, 0x200A}, {0x2028, 0x2029}, {0x202F, 0x202F},
                                 {0x205F, 0x205F}, {0x3000, 0x3000}};

/// `from` is not empty.
inline std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

}  // namespace ck::utf8
