#pragma once

#include <span>
#include <string>
#include <string_view>

#include "grammar/expression.hpp"

namespace ck::grammar {

/// The texts in which a schema's regular expression finds a match. Fails on syntax that no automaton can
/// follow, or that ECMAScript and Python read differently.
Automaton compile_pattern(std::string_view pattern, Matches matches, Budget& budget);

/// The texts that hold one of `words`.
Automaton holding(std::span<const std::string> words, Budget& budget);

}  // namespace ck::grammar
