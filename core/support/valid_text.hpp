#pragma once

#include <string>
#include <string_view>

#include "support/utf8.hpp"

namespace ck {

/// Puts U+FFFD for whatever is not UTF-8.
inline std::string as_valid_text(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const utf8::Character next = utf8::front(bytes);
    text += next.valid() ? bytes.substr(0, next.size) : utf8::replacement_character;
    bytes.remove_prefix(next.size);
  }
  return text;
}

}  // namespace ck
