#include "grammar/text.hpp"

#include <algorithm>

#include "support/split_mix.hpp"

namespace ck::grammar {
namespace {

constexpr uint64_t empty_hash = split_mix(0, 0);

constexpr char32_t from_surrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

/// Moves one Text by one byte.
class TextReader {
 public:
  TextReader(const Text& text, Text::State& state)
      : text_(text), automaton_(*text.automaton), state_(state) {}

  Prospect between_characters() const {
    if (text_.escapes != Text::Escapes::none) return {.goes_on = true};
    return {reaches(0, last_code), is_whole()};
  }

  Prospect read(uint8_t byte) {
    switch (state_.within) {
      case Within::nothing:
        return read_first(byte);
      case Within::escape:
        return read_escape(byte);
      case Within::before_backslash:
        state_.within = Within::before_u;
        return {byte == '\\'};
      case Within::before_u:
        begin(Within::second_unit, 4, state_.bits << 16);
        return {byte == 'u'};
      case Within::first_unit:
      case Within::second_unit:
        return read_digit(byte);
      default:
        if (!utf8::is_continuation(static_cast<char>(byte))) return {};
        state_.bits |= (byte & 0x3FU) << 6 * --state_.missing;
        return within_utf8();
    }
  }

 private:
  using Within = Text::Within;

  bool is_whole() const { return automaton_.distance(state_.at) == 0 && state_.length >= text_.min; }
  bool fits(int32_t target) const { return automaton_.distance(target) < text_.max - state_.length; }

  /// Whether one of these characters may come next.
  bool reaches(char32_t first, char32_t last) const {
    if (first > last) return false;
    for (const Automaton::Edge& edge : automaton_.edges_from(state_.at, first)) {
      if (edge.first > last) break;
      if (fits(edge.target)) return true;
    }
    return false;
  }

  bool reaches_by_number(char32_t first, char32_t last) const {
    if (text_.escapes == Text::Escapes::any) return reaches(first, last);
    return reaches(first, std::min(last, U'\x1F')) || reaches(std::max(first, U'\x7F'), last);
  }

  void begin(Within within, uint8_t missing, char32_t bits) {
    state_.within = within;
    state_.missing = missing;
    state_.bits = bits;
  }

  Prospect take(char32_t code) {
    const int32_t target = automaton_.next(state_.at, code);
    if (target == Automaton::dead || !fits(target)) return {};
    state_.at = target;
    if (text_.max != unbounded || state_.length < text_.min) ++state_.length;
    if (text_.hashed) state_.hash = split_mix(state_.hash, code);
    begin(Within::nothing, 0, 0);
    return between_characters();
  }

  Prospect read_first(uint8_t byte) {
    if (text_.escapes != Text::Escapes::none) {
      if (byte == '"') return {.ends = is_whole()};
      if (byte < ' ') return {};
      if (byte == '\\') {
        state_.within = Within::escape;
        return {reaches_by_number(0, last_code) || reaches('"', '"') || reaches('\\', '\\')};
      }
    }
    if (byte < 0x80) return take(byte);
    if (byte < 0xC0 || byte >= 0xF8) return {};
    const uint8_t missing = byte < 0xE0 ? 1 : byte < 0xF0 ? 2 : 3;
    begin(Within{missing}, missing, (byte & 0x3FU >> missing) << 6 * missing);
    return within_utf8();
  }

  Prospect within_utf8() {
    if (state_.missing == 0) return take(state_.bits);
    constexpr char32_t lowest_of_size[] = {0, 0x80, 0x800, 0x10000};
    return {reaches(std::max(state_.bits, lowest_of_size[static_cast<int>(state_.within)]),
                    state_.bits + (1U << 6 * state_.missing) - 1)};
  }

  Prospect read_escape(uint8_t byte) {
    if (byte == 'u') {
      begin(Within::first_unit, 4, 0);
      return {reaches_by_number(0, last_code)};
    }
    const size_t at = std::string_view(R"("\bfnrt/)").find(static_cast<char>(byte));
    if (at == std::string_view::npos || (byte == '/' && text_.escapes != Text::Escapes::any)) return {};
    return take(U"\"\\\b\f\n\r\t/"[at]);
  }

  Prospect read_digit(uint8_t byte) {
    const bool decimal = byte >= '0' && byte <= '9';
    const uint32_t letter = (byte | 0x20U) - 'a';
    if (!decimal && letter >= 6) return {};
    state_.bits |= (decimal ? byte & 0xFU : letter + 10) << 4 * --state_.missing;
    const char32_t first = state_.bits & 0xFFFF;
    const char32_t last = first + (1U << 4 * state_.missing) - 1;
    if (state_.within == Within::second_unit) {
      if (last < 0xDC00 || first > 0xDFFF) return {};
      const char32_t high = state_.bits >> 16;
      if (state_.missing == 0) return take(from_surrogates(high, first));
      return {reaches(from_surrogates(high, std::max<char32_t>(first, 0xDC00)), from_surrogates(high, last))};
    }
    if (reaches_by_number(first, last)) return state_.missing == 0 ? take(first) : Prospect{true};
    if (last < 0xD800 || first > 0xDBFF) return {};
    if (state_.missing == 0) state_.within = Within::before_backslash;
    return {reaches(from_surrogates(std::max<char32_t>(first, 0xD800), 0xDC00),
                    from_surrogates(std::min<char32_t>(last, 0xDBFF), 0xDFFF))};
  }

  const Text& text_;
  const Automaton& automaton_;
  Text::State& state_;
};

}  // namespace

uint64_t Text::hash_of(std::string_view text) {
  uint64_t hash = empty_hash;
  for (const char32_t code : codes_of(text)) hash = split_mix(hash, code);
  return hash;
}

Prospect Text::start(State& state) const {
  if (hashed) state.hash = empty_hash;
  return TextReader(*this, state).between_characters();
}

Prospect Text::read(State& state, uint8_t byte) const { return TextReader(*this, state).read(byte); }

}  // namespace ck::grammar
