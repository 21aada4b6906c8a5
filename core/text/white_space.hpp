#pragma once

#include <algorithm>
#include <string_view>

#include "support/utf8.hpp"

namespace ck {

/// Where the white space before `from` begins, but not before `limit`.
inline size_t skip_spaces_back(std::string_view text, size_t from, size_t limit) {
  while (from > limit) {
    const utf8::Character previous = utf8::back(text.substr(0, from));
    if (!utf8::contains(utf8::white_space, previous.code)) break;
    from -= previous.size;
  }
  return std::max(from, limit);
}

/// Where the white space at `from` ends.
inline size_t skip_spaces(std::string_view text, size_t from) {
  while (from < text.size()) {
    const utf8::Character next = utf8::front(text.substr(from));
    if (!utf8::contains(utf8::white_space, next.code)) break;
    from += next.size;
  }
  return from;
}

}  // namespace ck
