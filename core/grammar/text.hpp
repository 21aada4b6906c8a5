#pragma once

#include <cstdint>
#include <memory>

#include "grammar/automaton.hpp"
#include "grammar/lexeme.hpp"

namespace ck::grammar {

/// The lexeme of literals, strings and free text: the texts of an automaton, in UTF-8.
struct Text {
  enum class Escapes : uint8_t {
    none,
    /// As in a JSON string, with the closing quote. Printable ASCII is written in the shortest way.
    needed,
    any,
  };
  /// How far a character has been written.
  enum class Within : uint8_t {
    nothing,
    two_bytes,
    three_bytes,
    four_bytes,
    escape,
    first_unit,
    before_backslash,
    before_u,
    second_unit,
  };
  struct State {
    uint64_t hash = 0;
    int32_t at = 0;
    int32_t length = 0;  ///< Without a `max` it stops at `min`, so that states repeat.
    char32_t bits = 0;   ///< Of the unfinished character. Those still to come are zero.
    Within within = Within::nothing;
    uint8_t missing = 0;  ///< Bytes or digits.

    bool operator==(const State&) const = default;
  };

  /// As Text hashes them. It is never a small number.
  static uint64_t hash_of(std::string_view text);

  bool is_possible() const { return !automaton->empty() && min <= max && automaton->distance(0) <= max; }
  Prospect start(State& state) const;
  Prospect read(State& state, uint8_t byte) const;

  std::shared_ptr<const Automaton> automaton;
  Escapes escapes = Escapes::none;
  /// In code points. Only the automaton of all texts may have a `min`, as others could be caught too short.
  int32_t min = 0, max = unbounded;
  /// Whether it takes so many tokens that a mask should look them up. It then has at most `max_states`.
  bool broad = false;
  /// Whether the rule around it needs the hash of its characters.
  bool hashed = false;
};

}  // namespace ck::grammar
