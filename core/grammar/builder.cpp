#include <utility>

#include "grammar/grammar.hpp"
#include "grammar/pattern.hpp"
#include "grammar/rules.hpp"
#include "grammar/schema_rules.hpp"

namespace ck::grammar {
namespace {

Rule add_free_text(RuleSet& rules, const Automaton& texts, const std::vector<std::string>& banned) {
  Automaton allowed = texts.subtract(holding(banned, rules.budget()), rules.budget());
  return rules.add(Text{.automaton = std::make_shared<const Automaton>(std::move(allowed)), .broad = true});
}

}  // namespace

Builder::Builder() : rules_(std::make_unique<RuleSet>()) {}
Builder::~Builder() = default;

Rule Builder::text(std::string_view literal) { return rules_->literal(literal); }
Rule Builder::token(TokenId id) { return rules_->token(id); }
Rule Builder::sequence(std::vector<Rule> parts) { return rules_->sequence(std::move(parts)); }
Rule Builder::choice(std::vector<Rule> alternatives) { return rules_->choice(std::move(alternatives)); }
Rule Builder::optional(Rule rule) { return repeat(rule, 0, 1); }

Rule Builder::repeat(Rule rule, int min, std::optional<int> max) {
  return rules_->add(Repeat{{}, rule, min, max.value_or(unbounded)});
}

Rule Builder::whitespace(int max) {
  return rules_->add(Text{.automaton = rules_->pattern(R"(^[ \t\n]*$)", Matches::surely), .max = max});
}

Rule Builder::free_text(const std::vector<std::string>& banned) {
  return add_free_text(*rules_, Automaton::anything(), banned);
}

Rule Builder::text_until(std::string_view marker, const std::vector<std::string>& banned) {
  const std::vector markers{std::string(marker)};
  return add_free_text(*rules_, holding(markers, rules_->budget()).shortest(rules_->budget()), banned);
}

Rule Builder::json(const Json& schema, const JsonStyle& style) { return add_value(*rules_, schema, style); }

Rule Builder::tagged_properties(const Json& schema, const TagStyle& style) {
  return add_tagged_properties(*rules_, schema, style);
}

std::shared_ptr<const Grammar> Builder::finish(Rule root) && {
  return std::make_shared<const Grammar>(std::move(*rules_).finish(root));
}

}  // namespace ck::grammar
