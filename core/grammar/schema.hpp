// A JSON Schema as it was written, with its keywords checked and its references followed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "grammar/rules.hpp"
#include "support/json.hpp"
#include "support/json_error.hpp"

namespace ck::grammar {

using Types = uint8_t;

namespace type {
constexpr Types null = 1, true_value = 2, false_value = 4, integer = 8, fraction = 16, string = 32;
constexpr Types array = 64, object = 128;
constexpr Types boolean = true_value | false_value, number = integer | fraction, any = 255;
}  // namespace type

struct Counts {
  int32_t min = 0, max = unbounded;

  Counts and_also(Counts other) const { return {std::max(min, other.min), std::min(max, other.max)}; }
  bool empty() const { return min > max; }
};

struct Pattern {
  std::shared_ptr<const Automaton> surely;
  /// A format has none, as validators need not check it.
  std::optional<std::string_view> source;
};

/// The keywords that speak of a value itself, and not of the values in it.
struct Constraints {
  void add(const Constraints& other, Budget& budget);
  bool admits(long double number) const;

  Types types = type::any;
  /// From `enum` and `const`, sorted. A number maps to whether it was written with a fraction.
  std::optional<std::vector<std::string_view>> strings;
  std::optional<std::map<long double, bool>> numbers;
  Interval interval;
  std::optional<int64_t> multiple_of;
  std::vector<Pattern> patterns;
  Counts length, items, properties;
  /// From `format`, and so no rival can be relied on to check them.
  int32_t format_length = unbounded;
  Interval format_interval;
  bool unique_items = false;
};

using SchemaId = int32_t;

struct Subschema {
  struct PatternProperty {
    Pattern keys;
    SchemaId value;
  };

  Json source;
  Constraints constraints;
  std::vector<std::string_view> property_order, required;
  std::map<std::string_view, SchemaId> properties;
  std::vector<PatternProperty> pattern_properties;
  std::optional<SchemaId> additional_properties, property_names;
  std::vector<SchemaId> prefix_items;
  std::optional<SchemaId> items;

  std::vector<SchemaId> all_of, one_of;
  std::vector<std::vector<SchemaId>> any_of;
  std::optional<SchemaId> negated;

  /// How many keywords it has, besides annotations, `type` and those that combine schemas.
  int keywords = 0;
  /// Up to draft 7, validators ignore what stands beside a `$ref`.
  bool may_be_ignored = false;
};

/// The root is the first. The others are those that it can reach.
using Schema = std::deque<Subschema>;

Schema read_schema(const Json& root, RuleSet& rules);

/// Runs `action`. An Error that names no place gets that of `place`.
template <class Action>
decltype(auto) at_place(const Json& place, const Action& action) {
  try {
    return action();
  } catch (const JsonError&) {
    throw;
  } catch (const Error& error) {
    place.reject(error.what());
  }
}

}  // namespace ck::grammar
