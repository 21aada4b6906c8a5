#include "grammar/schema_rules.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "grammar/keys.hpp"
#include "grammar/rivals.hpp"
#include "grammar/scalar_rules.hpp"

namespace ck::grammar {
namespace {

struct Punctuation {
  Punctuation(RuleSet& rules, bool spaced)
      : nothing(rules.sequence({})), gap(nothing), colon(rules.literal(":")) {
    const auto matching = [&](const std::string& pattern) {
      return rules.add(Text{rules.pattern(pattern, Matches::surely)});
    };
    comma = rules.literal(",");
    before_first_key = nothing;
    before_later_key = comma;
    if (!spaced) return;
    const std::string space = fmt::format(R"(( |\n[ \t]{{0,{}}})?)", max_indent);
    gap = matching("^" + space + "$");
    comma = matching("^," + space + "$");
    colon = matching("^: ?$");
    // With the quote here, the keys are begun only once it has come.
    before_first_key = matching("^" + space + "\"$");
    before_later_key = matching("^," + space + "\"$");
  }

  Rule nothing, gap, colon, comma{}, before_first_key{}, before_later_key{};
};

class SchemaCompiler {
 public:
  SchemaCompiler(RuleSet& rules, const Json& schema, const JsonStyle& style)
      : rules_(&rules),
        style_(&style),
        never_(rules.choice({})),
        shapes_(schema, rules),
        scalars_(rules, shapes_, style),
        marks_(rules, !style.quote) {}

  Rule whole_value() {
    if (!style_->only_objects) return finish(value({0}));
    return finish(for_each_object([&](const Shape& shape) { return object(shape); }));
  }

  Rule tagged_properties(const TagStyle& tags) {
    return finish(for_each_object([&](const Shape& shape) {
      Members members{marks_.nothing, tags.between.value_or(marks_.nothing)};
      const Keys keys = keys_of(shapes_, shape, Automaton::of_words({}, shapes_.budget()));
      add_named(members, shape, keys.named, [&](const NamedKey& key) {
        return rules_->sequence({tags.before(key.name), value(key.value, tags.bare_strings),
                                 tags.after.value_or(marks_.nothing)});
      });
      return rules_->add(Sequence{{rules_->add(std::move(members))}, true});
    }));
  }

 private:
  /// An alternative, and whether its string is bare.
  using Task = std::pair<Alternative, bool>;

  Rule for_each_object(const auto& rule_of) {
    std::vector<Rule> rules;
    for (const Alternative& alternative : shapes_.alternatives({0})) {
      const Shape shape = without_rivals(shapes_, alternative);
      if ((shape.types & type::object) != 0) rules.push_back(rule_of(shape));
    }
    if (rules.empty()) fail("it allows no object");
    return rules_->choice(std::move(rules));
  }

  /// Its alternatives are defined later, so that recursion in a schema takes no stack.
  Rule value(const Conjunction& schemas, bool bare = false) {
    if (const auto known = values_.find({schemas, bare}); known != values_.end()) return known->second;
    std::vector<Rule> rules;
    for (const Alternative& alternative : shapes_.alternatives(schemas)) {
      shapes_.budget().spend(30 + alternative.parts.size() + alternative.rivals.size());
      const auto [task, is_new] = tasks_.try_emplace({alternative, bare});
      if (is_new) {
        task->second = rules_->choice({});
        waiting_.push_back(task);
      }
      rules.push_back(task->second);
    }
    const Rule rule = rules_->choice(std::move(rules));
    if (!schemas.empty()) sources_.emplace(rule, schemas[0]);
    return values_[{schemas, bare}] = rule;
  }

  Rule finish(Rule root) {
    while (!waiting_.empty()) {
      const auto task = waiting_.back();
      waiting_.pop_back();
      const Conjunction& parts = task->first.first.parts;
      at_place(shapes_[parts.empty() ? 0 : parts[0]].source, [&] { define(task->second, task->first); });
    }
    rules_->settle(never_);
    if (!rules_->grammar().fits(root)) {
      shapes_[cause_of_impossibility(root)].source.reject(fmt::format(
          "no value satisfies this schema, with integers of 64 bits and at most {} levels", max_value_depth));
    }
    return root;
  }

  void define(Rule rule, const Task& task) {
    const Shape shape = without_rivals(shapes_, task.first);
    std::vector<Rule> types = scalars_.by_type(shape, task.second);
    if ((shape.types & type::array) != 0) types.push_back(array(shape));
    if ((shape.types & type::object) != 0) types.push_back(object(shape));
    rules_->define(rule, Choice{std::move(types)});
  }

  /// Follows what is needed and impossible, down to the last subschema on the way.
  SchemaId cause_of_impossibility(Rule rule) const {
    const Grammar& grammar = rules_->grammar();
    SchemaId cause = 0;
    for (std::set<Rule> seen; seen.insert(rule).second;) {
      if (const auto source = sources_.find(rule); source != sources_.end()) cause = source->second;
      std::vector<Rule> needed;
      if (const auto* sequence = std::get_if<Sequence>(&grammar[rule])) needed = sequence->parts;
      if (const auto* members = std::get_if<Members>(&grammar[rule])) needed = members->required;
      if (const auto* repeat = std::get_if<Repeat>(&grammar[rule]); repeat != nullptr && repeat->min > 0)
        needed = {repeat->at(0)};
      if (const auto* choice = std::get_if<Choice>(&grammar[rule]);
          choice != nullptr && choice->alternatives.size() == 1)
        needed = choice->alternatives;
      const auto next = std::ranges::find_if(needed, [&](Rule part) { return !grammar.fits(part); });
      if (next != needed.end()) rule = *next;
    }
    return cause;
  }

  Rule enclosed(std::string_view open, Definition content, std::string_view close) {
    return rules_->add(Sequence{
        {rules_->literal(open), rules_->add(std::move(content)), marks_.gap, rules_->literal(close)}, true});
  }

  Rule array(const Shape& shape) {
    if (shape.unique_items && shape.items.max > 1) return enclosed("[", unique_items(shape), "]");
    const auto item = [&](int32_t index) {
      return rules_->sequence({index == 0 ? marks_.gap : marks_.comma, value(shapes_.of_item(shape, index))});
    };
    Repeat items{.min = shape.items.min, .max = shape.items.max};
    const int32_t distinct = std::max(shape.prefix_items, 1);
    for (int32_t i = 0; i < distinct; ++i) items.first.push_back(item(i));
    items.later = item(distinct);
    return enclosed("[", std::move(items), "]");
  }

  Members unique_items(const Shape& shape) {
    Members members{.before_first = marks_.gap,
                    .before_later = marks_.comma,
                    .min = shape.items.min,
                    .max = shape.items.max};
    const std::vector<Alternative>& alternatives = shapes_.alternatives(shapes_.of_item(shape, 0));
    std::set<std::string> values;
    bool supported = shape.prefix_items == 0;
    for (const Alternative& alternative : alternatives) {
      const Shape item = without_rivals(shapes_, alternative);
      if (const auto listed = scalars_.by_value(item)) {
        for (const auto& [text, rule] : *listed) {
          if (values.insert(text).second) members.optional.push_back(rule);
        }
      } else if (item.types == type::string && alternatives.size() == 1 && item.length.max == unbounded) {
        const auto strings = std::make_shared<const Automaton>(sized_strings(shapes_, item));
        supported &= strings->is_endless();
        members.others.push_back(
            {scalars_.string({.automaton = strings, .broad = true, .hashed = true}), marks_.nothing});
      } else {
        supported = false;
      }
    }
    if (!supported || members.optional.size() > max_alternatives) {
      fail(
          "uniqueItems is supported only for an enum of at most {} scalars, and for strings that can always "
          "be made longer",
          max_alternatives);
    }
    return members;
  }

  void add_named(Members& members, const Shape& shape, std::vector<NamedKey> keys, const auto& rule_of) {
    members.min = shape.properties.min;
    members.max = shape.properties.max;
    if (style_->quote) std::ranges::sort(keys, {}, &NamedKey::name);
    for (const NamedKey& key : keys) {
      members.reserved.push_back(Text::hash_of(key.name));
      (key.required ? members.required : members.optional).push_back(key.allowed ? rule_of(key) : never_);
    }
    std::ranges::sort(members.reserved);
    if (members.optional.size() > max_alternatives)
      fail("it is too complex: the limit is {} optional properties", max_alternatives);
  }

  Rule object(const Shape& shape) {
    const Automaton& spellable =
        style_->quote ? *rules_->pattern("^[0-9A-Za-z_.$@-]+$", Matches::surely) : Automaton::anything();
    Keys keys = keys_of(shapes_, shape, spellable);
    Members members{marks_.before_first_key, marks_.before_later_key};
    add_named(members, shape, std::move(keys.named), [&](const NamedKey& key) {
      return rules_->sequence(
          {scalars_.rest_of_string(scalars_.word(key.name)), marks_.colon, value(key.value)});
    });
    for (OtherKeys& others : keys.others) {
      const auto names = std::make_shared<const Automaton>(std::move(others.names));
      members.others.push_back({scalars_.rest_of_string({.automaton = names, .broad = true, .hashed = true}),
                                rules_->sequence({marks_.colon, value(others.value)})});
    }
    return enclosed("{", std::move(members), "}");
  }

  RuleSet* rules_;
  const JsonStyle* style_;
  Rule never_;  ///< The first rule that this adds.
  Shapes shapes_;
  ScalarRules scalars_;
  Punctuation marks_;
  std::map<std::pair<Conjunction, bool>, Rule> values_;
  std::map<Task, Rule> tasks_;
  std::vector<std::map<Task, Rule>::iterator> waiting_;
  std::map<Rule, SchemaId> sources_;
};

}  // namespace

Rule add_value(RuleSet& rules, const Json& schema, const JsonStyle& style) {
  return at_place(schema, [&] { return SchemaCompiler(rules, schema, style).whole_value(); });
}

Rule add_tagged_properties(RuleSet& rules, const Json& schema, const TagStyle& style) {
  return at_place(schema,
                  [&] { return SchemaCompiler(rules, schema, style.values).tagged_properties(style); });
}

}  // namespace ck::grammar
