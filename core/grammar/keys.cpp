#include "grammar/keys.hpp"

#include <algorithm>
#include <utility>

#include "grammar/rivals.hpp"

namespace ck::grammar {
namespace {

/// What `propertyNames` leaves.
class NameFilter {
 public:
  NameFilter(Shapes& shapes, const Shape& object) : shapes_(&shapes) {
    Conjunction schemas;
    for (const SchemaId id : object.parts) {
      if (shapes[id].property_names) schemas.push_back(*shapes[id].property_names);
    }
    for (const Alternative& alternative : shapes.alternatives(sorted(schemas)))
      choices_.push_back(without_rivals(shapes, alternative));
  }

  bool admits(std::string_view name) const {
    return std::ranges::any_of(
        choices_, [&](const Shape& shape) { return shapes_->admits(shape, name, Matches::surely); });
  }

  Automaton filter(const Automaton& names) const {
    Automaton refused = names;
    for (const Shape& shape : choices_) {
      if ((shape.types & type::string) != 0)
        refused = refused.subtract(sized_strings(*shapes_, shape), shapes_->budget());
    }
    return names.subtract(refused, shapes_->budget());
  }

 private:
  Shapes* shapes_;
  std::vector<Shape> choices_;
};

/// Keys that match the same patterns.
struct Region : OtherKeys {
  bool matched_here = false;  ///< By a pattern of the subschema at hand.
  bool matched = false;
};

// A key that matches in only one dialect falls on neither side.
std::vector<Region> split(Shapes& shapes, const std::vector<Region>& regions,
                          const Subschema::PatternProperty& property) {
  std::vector<Region> parts;
  for (const Region& region : regions) {
    Region inside{{region.names.intersect(*property.keys.surely, shapes.budget()), region.value}, true, true};
    inside.value.push_back(property.value);
    Region outside = region;
    outside.names = region.names.subtract(shapes.matching(property.keys, Matches::possibly), shapes.budget());
    if (!inside.names.empty()) parts.push_back(std::move(inside));
    if (!outside.names.empty()) parts.push_back(std::move(outside));
  }
  if (parts.size() > max_alternatives)
    fail("its patternProperties overlap in over {} ways", max_alternatives);
  return parts;
}

std::vector<Region> regions_of(Shapes& shapes, const Shape& object, const Automaton& spellable) {
  std::vector<Region> regions{{{spellable}}};
  bool has_patterns = false;
  bool has_additional = false;
  for (const SchemaId id : object.parts) {
    const Subschema& part = shapes[id];
    for (const Subschema::PatternProperty& property : part.pattern_properties)
      regions = split(shapes, regions, property);
    shapes.budget().spend(regions.size());
    for (Region& region : regions) {
      if (!std::exchange(region.matched_here, false) && part.additional_properties)
        region.value.push_back(*part.additional_properties);
    }
    has_patterns |= !part.pattern_properties.empty();
    has_additional |= part.additional_properties.has_value();
  }
  for (Region& region : regions) region.value = sorted(std::move(region.value));
  std::erase_if(regions, [&](const Region& region) {
    return (has_patterns && !has_additional && !region.matched) || shapes.alternatives(region.value).empty();
  });
  return regions;
}

}  // namespace

Automaton sized_strings(Shapes& shapes, const Shape& shape) {
  const std::shared_ptr<const Automaton> strings = shapes.strings(shape, Matches::surely);
  if (shape.strings) return *strings;
  const Counts length = shape.length.and_also({0, shape.format_length});
  return strings->intersect(Automaton::of_lengths(length.min, length.max, shapes.budget()), shapes.budget());
}

Keys keys_of(Shapes& shapes, const Shape& object, const Automaton& spellable) {
  const NameFilter filter(shapes, object);
  Keys keys;
  for (const std::string_view name : object.names) {
    keys.named.push_back({std::string(name), shapes.of_property(object, name, Matches::possibly),
                          object.required.contains(name),
                          !object.forbidden.contains(name) && filter.admits(name)});
  }
  for (const std::string_view name : object.forbidden) {
    if (!object.named.contains(name)) keys.named.push_back({.name = std::string(name), .allowed = false});
  }
  if (!object.is_open()) return keys;
  for (const Region& region : regions_of(shapes, object, spellable)) {
    Automaton names = filter.filter(region.names);
    if (names.is_endless()) {
      keys.others.push_back({std::move(names), region.value});
      continue;
    }
    // Otherwise a key could be begun whose every ending is taken.
    const auto words = names.words(max_alternatives, shapes.budget());
    if (!words) {
      fail(
          "propertyNames and patternProperties are supported only if they allow at most {} keys, or if every "
          "key can be made longer",
          max_alternatives);
    }
    for (const std::string& word : *words) {
      if (!object.named.contains(word) && !object.forbidden.contains(word))
        keys.named.push_back({word, region.value});
    }
  }
  return keys;
}

}  // namespace ck::grammar
