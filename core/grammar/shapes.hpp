// A schema without its combinations: each value is a choice of shapes, and a shape merges all that holds for
// it.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "grammar/schema.hpp"

namespace ck::grammar {

/// Subschemas that must all hold, sorted.
using Conjunction = std::vector<SchemaId>;

/// One way to satisfy a conjunction.
struct Alternative {
  /// Those whose own keywords apply.
  Conjunction parts;
  /// Those that must fail: the other branches of a `oneOf`, and what `not` has.
  Conjunction rivals;
  Types types = type::any;

  auto operator<=>(const Alternative&) const = default;
};

struct Shape : Constraints {
  /// Whether a key that has no name in the schema may be written.
  bool is_open() const { return has_other_keys || properties.min > std::ssize(names); }

  Conjunction parts;
  std::vector<std::string_view> names;  ///< Of the properties, in order.
  std::set<std::string_view> named, required, forbidden;
  bool has_other_keys = false;
  int32_t prefix_items = 0;
};

class Shapes {
 public:
  Shapes(const Json& root, RuleSet& rules);

  const Subschema& operator[](SchemaId id) const { return schema_[id]; }
  const std::vector<Alternative>& alternatives(const Conjunction& schemas);
  const Shape& shape(const Conjunction& parts);

  /// Where a key matches a pattern in only one dialect, `matches` says whether the pattern's schema counts.
  Conjunction of_property(const Shape& shape, std::string_view key, Matches matches);
  Conjunction of_item(const Shape& shape, int32_t index);

  /// With `surely`, whether it would be written. With `possibly`, whether any validator might take it.
  bool admits(const Shape& shape, std::string_view text, Matches matches);
  /// The strings that the shape's lists and patterns take, of any length.
  std::shared_ptr<const Automaton> strings(const Shape& shape, Matches matches);
  const Automaton& matching(const Pattern& pattern, Matches matches);

  Budget& budget() { return rules_->budget(); }

 private:
  const std::vector<Alternative>& expand(SchemaId id, int nesting);
  std::vector<Alternative> expand_anew(SchemaId id, int nesting);
  std::vector<Alternative> cross(const std::vector<Alternative>& left, const std::vector<Alternative>& right);

  RuleSet* rules_;
  Schema schema_;
  /// Nothing while it is being expanded.
  std::map<SchemaId, std::optional<std::vector<Alternative>>> expanded_;
  std::map<Conjunction, std::vector<Alternative>> alternatives_;
  std::map<Conjunction, Shape> shapes_;
};

Conjunction sorted(Conjunction schemas);

}  // namespace ck::grammar
