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

/// The first character of a text that is not empty.
inline Character front(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1, Character::State::valid};
  if (lead < 0xC2 || lead > 0xF4) return {0, 1, Character::State::invalid};
  const size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and codes above U+10FFFF.
  uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t code = lead & (0x7FU >> size);
  for (size_t i = 1; i < size; ++i) {
    if (i == text.size()) return {0, i, Character::State::unfinished};
    const auto byte = static_cast<uint8_t>(text[i]);
    if (byte < low || byte > high) return {0, i, Character::State::invalid};
    code = code << 6 | (byte & 0x3FU);
    low = 0x80;
    high = 0xBF;
  }
  return {code, size, Character::State::valid};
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
