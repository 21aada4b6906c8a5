// What a grammar is made of.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "grammar/expression.hpp"
#include "grammar/grammar.hpp"
#include "grammar/numbers.hpp"
#include "grammar/text.hpp"

namespace ck::grammar {

struct Token {
  TokenId id;
};

struct Sequence {
  std::vector<Rule> parts;
  bool nests = false;  ///< It is an array or an object.
};

struct Choice {
  std::vector<Rule> alternatives;
};

/// The rules of `first` in turn, and then `later` again and again.
struct Repeat {
  std::vector<Rule> first;
  Rule later;
  int32_t min = 0, max = unbounded;

  Rule at(int32_t index) const { return index < std::ssize(first) ? first[index] : later; }
};

/// Parts that each come at most once: the required in order, the optional anywhere among them, and others
/// once the required are done.
struct Members {
  /// Its key holds a hashed Text that is endless, so that a key that is taken can always be made longer.
  struct Other {
    Rule key, value;
  };

  Rule before_first, before_later;
  std::vector<Rule> required, optional;
  std::vector<Other> others;
  std::vector<uint64_t> reserved;  ///< The sorted hashes of the keys that no other may have.
  int32_t min = 0, max = unbounded;
};

using Definition = std::variant<Text, Integer, Decimal, Token, Sequence, Choice, Repeat, Members>;

struct Grammar {
  const Definition& operator[](Rule rule) const { return definitions[static_cast<size_t>(rule)]; }
  /// The fewest levels of arrays and objects in a text of the rule. Over `max_value_depth` if it has none.
  int depth(Rule rule) const { return depths[static_cast<size_t>(rule)]; }
  bool fits(Rule rule, int levels_around = 0) const { return levels_around + depth(rule) <= max_value_depth; }

  std::vector<Definition> definitions;
  std::vector<uint8_t> depths;
  std::vector<TokenId> named_tokens;
  Rule root{};
};

/// A grammar in the making.
class RuleSet {
 public:
  Rule add(Definition definition);
  Rule sequence(std::vector<Rule> parts) { return add(Sequence{std::move(parts)}); }
  Rule choice(std::vector<Rule> alternatives);
  Rule literal(std::string_view text);
  Rule token(TokenId id);
  /// Unescaped, and for texts of which few tokens can be a part.
  Rule narrow_text(Automaton automaton, int32_t max = unbounded);
  /// The same automaton for the same pattern.
  std::shared_ptr<const Automaton> pattern(std::string_view text, Matches matches);

  /// For a rule that holds itself: add a Choice of nothing, define it later, and then settle.
  void define(Rule rule, Definition definition);
  /// Works out the depths of `first` and of all later rules.
  void settle(Rule first);

  const Grammar& grammar() const { return grammar_; }
  Budget& budget() { return budget_; }
  Grammar finish(Rule root) &&;

 private:
  uint8_t depth_of(const Definition& definition);

  Grammar grammar_;
  Budget budget_;
  std::map<std::string, Rule, std::less<>> literals_;
  std::map<std::pair<std::string, Matches>, std::shared_ptr<const Automaton>> patterns_;
};

}  // namespace ck::grammar
