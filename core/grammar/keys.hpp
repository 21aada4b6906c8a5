// Which keys an object may have, and what their values must satisfy.
#pragma once

#include <string>
#include <vector>

#include "grammar/shapes.hpp"

namespace ck::grammar {

struct NamedKey {
  std::string name;
  Conjunction value;
  bool required = false;
  /// A required one that is not makes the object impossible.
  bool allowed = true;
};

/// Its automaton is endless, and may hold named keys too.
struct OtherKeys {
  Automaton names;
  Conjunction value;
};

struct Keys {
  std::vector<NamedKey> named;
  std::vector<OtherKeys> others;
};

/// `spellable` has the keys without a name in the schema that could be written.
Keys keys_of(Shapes& shapes, const Shape& object, const Automaton& spellable);

/// The strings that are written for a shape, with its bounds on their length.
Automaton sized_strings(Shapes& shapes, const Shape& shape);

}  // namespace ck::grammar
