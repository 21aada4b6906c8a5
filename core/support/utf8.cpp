#include "support/utf8.hpp"

#include <utf8proc.h>

namespace ck::utf8 {
namespace {

constexpr size_t longest_character = 4;

/// The size of the first character, or a negative number if that is not valid.
int64_t iterate(std::string_view text, int32_t& code) {
  return utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
}

// Where a byte may follow at all, the lowest or the highest continuation byte may.
bool begins_a_character(std::string_view start) {
  int32_t code = 0;
  return std::ranges::any_of(std::string_view("\x80\xBF"), [&](char filler) {
    return iterate(std::string(start).append(longest_character, filler), code) > 0;
  });
}

}  // namespace

Character decode_multibyte(std::string_view text) {
  int32_t code = 0;
  if (const int64_t size = iterate(text, code); size > 0) {
    return {static_cast<char32_t>(code), static_cast<size_t>(size), Character::State::valid};
  }
  size_t size = 0;
  while (size < text.size() && begins_a_character(text.substr(0, size + 1))) ++size;
  return {0, std::max<size_t>(size, 1),
          size == text.size() ? Character::State::unfinished : Character::State::invalid};
}

}  // namespace ck::utf8
