// Says which texts a model may write. docs/schemas.md has the keywords and the limits.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/json.hpp"
#include "text/token.hpp"

namespace ck::grammar {

/// It never changes, so any number of requests and threads may share it.
struct Grammar;

/// A part of the grammar that one Builder makes. It may be used any number of times.
enum class Rule : int32_t {};

/// How values are written.
struct JsonStyle {
  /// With it, keys are bare and sorted, a string stands unescaped between two of this token, and there is no
  /// white space.
  std::optional<TokenId> quote;
  /// What a string without escapes never holds.
  std::vector<std::string> banned;
  /// True, False and None.
  bool python_words = false;
  /// Leaves out the schema's other types, as for the arguments of a call.
  bool only_objects = false;
};

/// How the properties of an object are written one by one, as in `<parameter=NAME>VALUE</parameter>`.
struct TagStyle {
  std::function<Rule(std::string_view name)> before;
  std::optional<Rule> after, between;
  /// A property that is a string has no quotes and no escapes.
  bool bare_strings = true;
  JsonStyle values;
};

/// All that is added to one builder counts towards the same limits. After an Error it is of no more use.
class Builder {
 public:
  Builder();
  ~Builder();

  /// In any tokens that spell it. A special token spells nothing.
  Rule text(std::string_view literal);
  /// That token alone, special or not. Nowhere in the grammar is it then taken for text.
  Rule token(TokenId id);
  Rule sequence(std::vector<Rule> parts);
  Rule choice(std::vector<Rule> alternatives);
  Rule optional(Rule rule);
  Rule repeat(Rule rule, int min = 0, std::optional<int> max = {});
  /// Up to `max` spaces, tabs and line breaks.
  Rule whitespace(int max = 4);
  /// Any text that holds none of `banned`. To end it at a token, put that after it.
  Rule free_text(const std::vector<std::string>& banned = {});
  /// Any text up to and with the first `marker`, that holds none of `banned`.
  Rule text_until(std::string_view marker, const std::vector<std::string>& banned = {});

  /// A value that is valid under `schema`, with no white space around it. Fails, naming the place, on a
  /// keyword that would not be enforced and on a schema that is malformed, too large or satisfied by nothing.
  Rule json(const Json& schema, const JsonStyle& style = {});
  /// The named properties of an object that is valid under `schema`. Fails as json() does.
  Rule tagged_properties(const Json& schema, const TagStyle& style);

  std::shared_ptr<const Grammar> finish(Rule root) &&;

 private:
  std::unique_ptr<class RuleSet> rules_;
};

}  // namespace ck::grammar
