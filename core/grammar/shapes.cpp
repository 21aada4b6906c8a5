#include "grammar/shapes.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace ck::grammar {
namespace {

Conjunction united(const Conjunction& a, const Conjunction& b) {
  Conjunction all;
  std::ranges::set_union(a, b, std::back_inserter(all));
  return all;
}

void add_alternative(std::vector<Alternative>& all, Alternative one, Budget& budget) {
  budget.spend(24 + one.parts.size() + one.rivals.size());
  if (one.types != 0) all.push_back(std::move(one));
  if (all.size() > max_alternatives)
    fail("it is too complex: the limit is {} alternatives for one value", max_alternatives);
}

}  // namespace

Conjunction sorted(Conjunction schemas) {
  std::ranges::sort(schemas);
  schemas.erase(std::ranges::unique(schemas).begin(), schemas.end());
  return schemas;
}

Shapes::Shapes(const Json& root, RuleSet& rules) : rules_(&rules), schema_(read_schema(root, rules)) {}

std::vector<Alternative> Shapes::cross(const std::vector<Alternative>& left,
                                       const std::vector<Alternative>& right) {
  std::vector<Alternative> all;
  for (const Alternative& a : left) {
    for (const Alternative& b : right) {
      add_alternative(
          all, {united(a.parts, b.parts), united(a.rivals, b.rivals), static_cast<Types>(a.types & b.types)},
          budget());
    }
  }
  return all;
}

const std::vector<Alternative>& Shapes::expand(SchemaId id, int nesting) {
  const Json& source = schema_[id].source;
  const auto [entry, is_new] = expanded_.try_emplace(id);
  if (!is_new && !entry->second) source.reject("it refers to itself, other than for a property or an item");
  if (nesting > max_schema_nesting)
    source.reject(
        fmt::format("references and combinations nest too deep; the limit is {}", max_schema_nesting));
  if (is_new) entry->second = at_place(source, [&] { return expand_anew(id, nesting + 1); });
  return *entry->second;
}

std::vector<Alternative> Shapes::expand_anew(SchemaId id, int nesting) {
  const Subschema& node = schema_[id];
  Alternative own{.types = node.constraints.types};
  if (node.keywords > 0 || own.types != type::any || node.may_be_ignored) own.parts = {id};
  if (node.negated) {
    expand(*node.negated, nesting);
    own.rivals = {*node.negated};
  }
  std::vector<Alternative> all;
  add_alternative(all, own, budget());
  for (const SchemaId part : node.all_of) all = cross(all, expand(part, nesting));
  const auto choose = [&](const std::vector<SchemaId>& branches, const Conjunction& exclusive) {
    std::vector<Alternative> any;
    for (const SchemaId branch : branches) {
      budget().spend(exclusive.size());
      Conjunction others = exclusive;
      std::erase(others, branch);
      for (const Alternative& one : expand(branch, nesting))
        add_alternative(any, {one.parts, united(one.rivals, others), one.types}, budget());
    }
    all = cross(all, any);
  };
  for (const std::vector<SchemaId>& branches : node.any_of) choose(branches, {});
  if (!node.one_of.empty()) choose(node.one_of, sorted(node.one_of));
  return all;
}

const std::vector<Alternative>& Shapes::alternatives(const Conjunction& schemas) {
  budget().spend(8 + schemas.size());
  if (schemas.size() == 1) return expand(schemas[0], 0);
  if (const auto known = alternatives_.find(schemas); known != alternatives_.end()) return known->second;
  std::vector<Alternative> all(1);
  for (const SchemaId id : schemas) all = cross(all, expand(id, 0));
  return alternatives_[schemas] = std::move(all);
}

const Shape& Shapes::shape(const Conjunction& parts) {
  budget().spend(8 + parts.size());
  if (const auto known = shapes_.find(parts); known != shapes_.end()) return known->second;
  budget().spend(150);
  Shape shape;
  shape.parts = parts;
  const auto add_name = [&](std::string_view name) {
    budget().spend(40 + name.size() / 4);
    if (shape.named.insert(name).second) shape.names.push_back(name);
  };
  for (const SchemaId id : parts) {
    const Subschema& part = schema_[id];
    shape.add(part.constraints, budget());
    for (const std::string_view name : part.property_order) add_name(name);
    shape.has_other_keys |= part.additional_properties || !part.pattern_properties.empty();
    shape.prefix_items = std::max(shape.prefix_items, static_cast<int32_t>(part.prefix_items.size()));
  }
  shape.has_other_keys |= shape.names.empty();
  for (const SchemaId id : parts) {
    for (const std::string_view name : schema_[id].required) add_name(name);
    shape.required.insert(schema_[id].required.begin(), schema_[id].required.end());
  }
  return shapes_[parts] = std::move(shape);
}

const Automaton& Shapes::matching(const Pattern& pattern, Matches matches) {
  if (matches == Matches::surely) return *pattern.surely;
  return pattern.source ? *rules_->pattern(*pattern.source, matches) : Automaton::anything();
}

Conjunction Shapes::of_property(const Shape& shape, std::string_view key, Matches matches) {
  const Matches opposite = matches == Matches::surely ? Matches::possibly : Matches::surely;
  Conjunction schemas;
  for (const SchemaId id : shape.parts) {
    const Subschema& part = schema_[id];
    budget().spend((10 + key.size()) * (1 + 2 * part.pattern_properties.size()));
    const auto property = part.properties.find(key);
    bool is_additional = property == part.properties.end();
    if (!is_additional) schemas.push_back(property->second);
    for (const auto& [keys, value] : part.pattern_properties) {
      if (matching(keys, matches).accepts(key)) schemas.push_back(value);
      if (matching(keys, opposite).accepts(key)) is_additional = false;
    }
    if (is_additional && part.additional_properties) schemas.push_back(*part.additional_properties);
  }
  return sorted(std::move(schemas));
}

Conjunction Shapes::of_item(const Shape& shape, int32_t index) {
  budget().spend(4 + 2 * shape.parts.size());
  Conjunction schemas;
  for (const SchemaId id : shape.parts) {
    const Subschema& part = schema_[id];
    const std::optional<SchemaId> item =
        index < std::ssize(part.prefix_items) ? part.prefix_items[index] : part.items;
    if (item) schemas.push_back(*item);
  }
  return sorted(std::move(schemas));
}

bool Shapes::admits(const Shape& shape, std::string_view text, Matches matches) {
  budget().spend((4 + text.size()) * (1 + shape.patterns.size()));
  if ((shape.types & type::string) == 0) return false;
  if (shape.strings && !std::ranges::binary_search(*shape.strings, text)) return false;
  const int64_t length = std::ssize(text) - std::ranges::count_if(text, utf8::is_continuation);
  if (length < shape.length.min || length > shape.length.max) return false;
  if (matches == Matches::surely && length > shape.format_length) return false;
  return std::ranges::all_of(
      shape.patterns, [&](const Pattern& pattern) { return matching(pattern, matches).accepts(text); });
}

std::shared_ptr<const Automaton> Shapes::strings(const Shape& shape, Matches matches) {
  if (shape.strings) {
    std::vector<std::string_view> words = *shape.strings;
    std::erase_if(words, [&](std::string_view word) { return !admits(shape, word, matches); });
    return std::make_shared<const Automaton>(Automaton::of_words(words, budget()));
  }
  // Sharing a pattern's automaton shares the tables of its masks too.
  if (shape.patterns.size() == 1 && matches == Matches::surely) return shape.patterns[0].surely;
  Automaton all = Automaton::anything();
  for (const Pattern& pattern : shape.patterns) all = all.intersect(matching(pattern, matches), budget());
  return std::make_shared<const Automaton>(std::move(all));
}

}  // namespace ck::grammar
