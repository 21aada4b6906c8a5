// From a terminal's bytes to keys.
#pragma once

#include <string>

#include "terminal.hpp"

namespace ck::cli {

/// Keys that a terminal spells in several ways, as the control characters that Emacs has for them.
namespace keys {
inline constexpr wchar_t home = L'\001';
inline constexpr wchar_t left = L'\002';
inline constexpr wchar_t end = L'\005';
inline constexpr wchar_t right = L'\006';
inline constexpr wchar_t down = L'\016';
inline constexpr wchar_t up = L'\020';
/// It has none for these.
inline constexpr wchar_t delete_next = L'\035';
inline constexpr wchar_t insert_text = L'\036';
}  // namespace keys

struct Keystroke {
  /// Empty for a key that means nothing here.
  std::wstring keys;
  /// With keys::insert_text: a paste, or a newline or a tab that is part of the text. Lines end in LF.
  std::wstring text;
};

/// Takes a whole character, escape sequence or paste. What is not UTF-8 becomes U+FFFD.
Keystroke read_keystroke(Terminal& terminal);

}  // namespace ck::cli
