#include "keys.hpp"

#include <string_view>
#include <utility>

#include "support/utf8.hpp"

namespace ck::cli {
namespace {

constexpr char escape_key = '\033';
constexpr wchar_t not_a_character = L'\uFFFD';

wchar_t read_character(Terminal& terminal) {
  std::string bytes(1, terminal.take().value_or(Terminal::ctrl_c));
  while (utf8::front(bytes).state == utf8::Character::State::unfinished &&
         utf8::is_continuation(terminal.peek().value_or(0)))
    bytes += *terminal.take();
  const utf8::Character character = utf8::front(bytes);
  return character.valid() ? static_cast<wchar_t>(character.code) : not_a_character;
}

Keystroke inserting(std::wstring text) { return {{keys::insert_text}, std::move(text)}; }

// Ctrl-C is the way out of a paste whose end was lost.
Keystroke read_paste(Terminal& terminal) {
  constexpr std::wstring_view end_mark = L"\033[201~";
  std::wstring text;
  for (wchar_t previous = 0; !text.ends_with(end_mark);) {
    const wchar_t next = read_character(terminal);
    if (next == Terminal::ctrl_c) return {{next}};
    if (next != L'\n' || previous != L'\r')
      text += next == L'\r' ? L'\n' : next == 0 ? not_a_character : next;
    previous = next;
  }
  text.resize(text.size() - end_mark.size());
  return inserting(std::move(text));
}

/// What follows "ESC [" or "ESC O": parameters, and a last letter.
Keystroke read_sequence(Terminal& terminal) {
  const auto is_within = [&](char first, char last) {
    const char next = terminal.peek().value_or(0);
    return next >= first && next <= last;
  };
  std::string name;
  while (is_within(' ', '?')) name += *terminal.take();
  if (is_within('@', '~')) name += *terminal.take();

  if (name == "200~") return read_paste(terminal);
  if (name == "A") return {{keys::up}};
  if (name == "B") return {{keys::down}};
  if (name == "C") return {{keys::right}};
  if (name == "D") return {{keys::left}};
  if (name == "H" || name == "1~" || name == "7~") return {{keys::home}};
  if (name == "F" || name == "4~" || name == "8~") return {{keys::end}};
  if (name == "3~") return {{keys::delete_next}};
  // With Ctrl or Alt, by words.
  if (name == "1;5C" || name == "1;3C") return {{escape_key, L'f'}};
  if (name == "1;5D" || name == "1;3D") return {{escape_key, L'b'}};
  // The keypad's Enter.
  if (name == "M") return {{L'\n'}};
  return {};
}

}  // namespace

Keystroke read_keystroke(Terminal& terminal) {
  const wchar_t first = read_character(terminal);
  if (first == L'\t') return inserting(L"\t");
  if (first != escape_key) return {{first}};

  // Esc alone does nothing, so the next key stays unless it is one that goes with Alt.
  const char second = terminal.peek().value_or(0);
  if (second == 0 || std::string_view("[O\rbfd\177").find(second) == std::string_view::npos) return {};
  terminal.take();
  if (second == '[' || second == 'O') return read_sequence(terminal);
  return second == '\r' ? inserting(L"\n") : Keystroke{{escape_key, static_cast<wchar_t>(second)}};
}

}  // namespace ck::cli
