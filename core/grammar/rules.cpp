#include "grammar/rules.hpp"

#include <algorithm>
#include <utility>

#include "grammar/pattern.hpp"

namespace ck::grammar {
namespace {

constexpr int impossible = max_value_depth + 1;

struct DepthOf {
  int operator()(const auto& lexeme) const { return lexeme.is_possible() ? 0 : impossible; }
  int operator()(const Token&) const { return 0; }
  int operator()(const Sequence& sequence) const {
    return deepest(sequence.parts) + (sequence.nests ? 1 : 0);
  }

  int operator()(const Choice& choice) const {
    budget.spend(choice.alternatives.size());
    int least = impossible;
    for (const Rule rule : choice.alternatives) least = std::min(least, grammar.depth(rule));
    return least;
  }

  int operator()(const Repeat& repeat) const {
    if (repeat.min > repeat.max) return impossible;
    if (repeat.min > std::ssize(repeat.first))
      return std::max(deepest(repeat.first), grammar.depth(repeat.later));
    return deepest(std::span(repeat.first).first(repeat.min));
  }

  int operator()(const Members& members) const {
    if (std::max<int64_t>(members.min, std::ssize(members.required)) > members.max) return impossible;
    const int required = deepest(members.required);
    const int64_t lacking = members.min - std::ssize(members.required);
    if (lacking <= 0) return required;
    budget.spend(4 * members.optional.size() + members.others.size());
    std::vector<Rule> optional = members.optional;
    std::ranges::sort(optional, {}, [&](Rule rule) { return grammar.depth(rule); });
    int filled = lacking <= std::ssize(optional) ? grammar.depth(optional[lacking - 1]) : impossible;
    for (const auto [key, value] : members.others)
      filled = std::min(filled, std::max(grammar.depth(key), grammar.depth(value)));
    return std::max(required, filled);
  }

  int deepest(std::span<const Rule> rules) const {
    budget.spend(rules.size());
    int most = 0;
    for (const Rule rule : rules) most = std::max(most, grammar.depth(rule));
    return most;
  }

  const Grammar& grammar;
  Budget& budget;
};

}  // namespace

uint8_t RuleSet::depth_of(const Definition& definition) {
  budget_.spend(1);
  return static_cast<uint8_t>(std::min(std::visit(DepthOf{grammar_, budget_}, definition), impossible));
}

Rule RuleSet::add(Definition definition) {
  budget_.spend(50);
  if (grammar_.definitions.size() >= max_rules) fail("it is too complex: the limit is {} rules", max_rules);
  grammar_.depths.push_back(depth_of(definition));
  grammar_.definitions.push_back(std::move(definition));
  return static_cast<Rule>(grammar_.definitions.size() - 1);
}

Rule RuleSet::choice(std::vector<Rule> alternatives) {
  return alternatives.size() == 1 ? alternatives[0] : add(Choice{std::move(alternatives)});
}

Rule RuleSet::literal(std::string_view text) {
  if (const auto known = literals_.find(text); known != literals_.end()) return known->second;
  return literals_[std::string(text)] = narrow_text(Automaton::of_words({&text, 1}, budget_));
}

Rule RuleSet::token(TokenId id) {
  if (std::ranges::count(grammar_.named_tokens, id) == 0) grammar_.named_tokens.push_back(id);
  return add(Token{id});
}

Rule RuleSet::narrow_text(Automaton automaton, int32_t max) {
  return add(Text{.automaton = std::make_shared<const Automaton>(std::move(automaton)), .max = max});
}

std::shared_ptr<const Automaton> RuleSet::pattern(std::string_view text, Matches matches) {
  budget_.spend(10 + text.size() / 4);
  std::shared_ptr<const Automaton>& known = patterns_[{std::string(text), matches}];
  if (!known) known = std::make_shared<const Automaton>(compile_pattern(text, matches, budget_));
  return known;
}

void RuleSet::define(Rule rule, Definition definition) {
  grammar_.definitions[static_cast<size_t>(rule)] = std::move(definition);
}

// Depths start as impossible and only fall.
void RuleSet::settle(Rule first) {
  for (bool changed = true; changed;) {
    changed = false;
    for (auto i = static_cast<size_t>(first); i < grammar_.depths.size(); ++i) {
      if (grammar_.depths[i] == 0) continue;
      const uint8_t depth = depth_of(grammar_.definitions[i]);
      changed |= std::exchange(grammar_.depths[i], depth) != depth;
    }
  }
}

Grammar RuleSet::finish(Rule root) && {
  if (!grammar_.fits(root)) fail("the grammar allows no text");
  grammar_.root = root;
  return std::move(grammar_);
}

}  // namespace ck::grammar
