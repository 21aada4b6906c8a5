#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "grammar/shapes.hpp"

namespace ck::grammar {

/// Adds the rules of strings, numbers, booleans and null.
class ScalarRules {
 public:
  ScalarRules(RuleSet& rules, Shapes& shapes, const JsonStyle& style);

  /// One for each of the shape's scalar types. With `bare`, a string has no quotes.
  std::vector<Rule> by_type(const Shape& shape, bool bare);
  /// Each scalar value, with a text that equal values share. Nothing if the shape does not list them.
  std::optional<std::vector<std::pair<std::string, Rule>>> by_value(const Shape& shape);

  /// A string of `text`, which has no escapes yet.
  Rule string(Text text, bool bare = false);
  /// The same from after its opening quote, if strings have escapes.
  Rule rest_of_string(Text text);
  Text word(std::string_view text);

 private:
  Text text_of(const Shape& shape, bool bare);
  std::vector<std::string_view> words_of(Types types) const;

  RuleSet* rules_;
  Shapes* shapes_;
  const JsonStyle* style_;
  Automaton banned_;
  Rule quote_;
};

}  // namespace ck::grammar
