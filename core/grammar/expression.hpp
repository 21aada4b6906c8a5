// Regular expressions as trees, and their automata.
#pragma once

#include <cstdint>
#include <vector>

#include "grammar/automaton.hpp"

namespace ck::grammar {

/// ECMAScript and Python differ on `\d`, `\w`, `\s`, `.` and `$`. What is written must match in both. What
/// must not match must match in neither.
enum class Matches { surely, possibly };

struct Expression {
  enum class Kind { sequence, choice, repeat, character, start, end };

  Kind kind = Kind::sequence;
  std::vector<Expression> parts;
  CodeSet codes;             ///< Of a character.
  int32_t min = 0, max = 0;  ///< Of a repeat.
};

/// The texts that have a match anywhere in them.
Automaton searching(const Expression& expression, Matches matches, Budget& budget);

}  // namespace ck::grammar
