#include "grammar/scalar_rules.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "grammar/pattern.hpp"

namespace ck::grammar {
namespace {

/// The ways to write a number that the shape lists. Equal numbers have the same first.
std::vector<std::string> spellings_of(const Shape& shape, long double number, bool had_fraction) {
  if (!shape.admits(number) || !shape.format_interval.holds(number)) return {};
  if (number != std::floor(number)) return {fmt::format("{}", static_cast<double>(number))};
  const std::string whole = fmt::format("{}", static_cast<int64_t>(number));
  if (had_fraction && (shape.types & type::fraction) != 0) return {whole, whole + ".0"};
  return {whole};
}

}  // namespace

ScalarRules::ScalarRules(RuleSet& rules, Shapes& shapes, const JsonStyle& style)
    : rules_(&rules),
      shapes_(&shapes),
      style_(&style),
      banned_(holding(style.banned, rules.budget())),
      quote_(style.quote ? rules.token(*style.quote) : rules.literal("\"")) {}

std::vector<std::string_view> ScalarRules::words_of(Types types) const {
  std::vector<std::string_view> words;
  if ((types & type::null) != 0) words.emplace_back(style_->python_words ? "None" : "null");
  if ((types & type::true_value) != 0) words.emplace_back(style_->python_words ? "True" : "true");
  if ((types & type::false_value) != 0) words.emplace_back(style_->python_words ? "False" : "false");
  return words;
}

std::vector<Rule> ScalarRules::by_type(const Shape& shape, bool bare) {
  std::vector<Rule> rules;
  for (const std::string_view text : words_of(shape.types)) rules.push_back(rules_->literal(text));
  if ((shape.types & type::string) != 0) rules.push_back(string(text_of(shape, bare), bare));
  if ((shape.types & type::number) == 0) return rules;
  if (shape.numbers) {
    std::vector<std::string> all;
    for (const auto& [number, had_fraction] : *shape.numbers) {
      for (std::string& text : spellings_of(shape, number, had_fraction)) all.push_back(std::move(text));
    }
    const std::vector<std::string_view> views(all.begin(), all.end());
    rules.push_back(rules_->narrow_text(Automaton::of_words(views, rules_->budget())));
    return rules;
  }
  const Interval interval = shape.interval.and_also(shape.format_interval);
  rules.push_back(rules_->add(Integer(interval, shape.multiple_of)));
  if ((shape.types & type::fraction) != 0 && !shape.multiple_of)
    rules.push_back(rules_->add(Decimal(interval)));
  return rules;
}

std::optional<std::vector<std::pair<std::string, Rule>>> ScalarRules::by_value(const Shape& shape) {
  const bool has_strings = (shape.types & type::string) != 0;
  const bool has_numbers = (shape.types & type::number) != 0;
  if (shape.types >= type::array || (has_strings && !shape.strings) || (has_numbers && !shape.numbers))
    return std::nullopt;
  std::vector<std::pair<std::string, Rule>> values;
  for (const std::string_view text : words_of(shape.types)) values.emplace_back(text, rules_->literal(text));
  if (has_strings) {
    for (const std::string_view text : *shape.strings) {
      if (shapes_->admits(shape, text, Matches::surely))
        values.emplace_back('"' + std::string(text), string(word(text)));
    }
  }
  if (has_numbers) {
    for (const auto& [number, had_fraction] : *shape.numbers) {
      const std::vector<std::string> texts = spellings_of(shape, number, had_fraction);
      if (!texts.empty()) values.emplace_back(texts[0], rules_->literal(texts[0]));
    }
  }
  return values;
}

Text ScalarRules::word(std::string_view text) {
  return {std::make_shared<const Automaton>(Automaton::of_words({&text, 1}, rules_->budget()))};
}

Text ScalarRules::text_of(const Shape& shape, bool bare) {
  Text text{shapes_->strings(shape, Matches::surely)};
  if (shape.strings) return text;
  text.broad = true;
  text.max = std::min(shape.length.max, shape.format_length);
  Budget& budget = rules_->budget();
  // Each state costs masks a table, but the length costs them nothing.
  if (std::optional<Automaton> looped = text.automaton->with_tail_looped(budget)) {
    text.max = std::min(text.max, static_cast<int32_t>(text.automaton->size()) - 1);
    text.automaton = std::make_shared<const Automaton>(*std::move(looped));
  }
  const bool has_bans = (bare || style_->quote) && !banned_.empty();
  if (text.automaton->is_anything() && !has_bans) {
    text.min = shape.length.min;
  } else if (shape.length.min > text.automaton->distance(0)) {
    const Automaton long_enough = Automaton::of_lengths(shape.length.min, unbounded, budget);
    text.automaton = std::make_shared<const Automaton>(text.automaton->intersect(long_enough, budget));
  }
  return text;
}

Rule ScalarRules::string(Text text, bool bare) {
  if (!bare && !style_->quote) return rules_->sequence({quote_, rest_of_string(std::move(text))});
  if (!banned_.empty())
    text.automaton = std::make_shared<const Automaton>(text.automaton->subtract(banned_, rules_->budget()));
  const Rule content = rules_->add(std::move(text));
  return bare ? content : rules_->sequence({quote_, content, quote_});
}

Rule ScalarRules::rest_of_string(Text text) {
  if (!style_->quote)
    text.escapes = text.automaton->is_anything() ? Text::Escapes::any : Text::Escapes::needed;
  return rules_->add(std::move(text));
}

}  // namespace ck::grammar
