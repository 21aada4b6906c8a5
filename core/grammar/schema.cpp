#include "grammar/schema.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include "grammar/formats.hpp"

namespace ck::grammar {
namespace {

bool is_annotation(std::string_view keyword) {
  constexpr std::string_view annotations[] = {"$anchor",
                                              "$comment",
                                              "$defs",
                                              "$id",
                                              "$schema",
                                              "contentEncoding",
                                              "contentMediaType",
                                              "contentSchema",
                                              "default",
                                              "definitions",
                                              "deprecated",
                                              "description",
                                              "discriminator",
                                              "enumDescriptions",
                                              "enumNames",
                                              "enumTitles",
                                              "errorMessage",
                                              "example",
                                              "examples",
                                              "externalDocs",
                                              "id",
                                              "markdownDescription",
                                              "propertyOrdering",
                                              "readOnly",
                                              "title",
                                              "writeOnly",
                                              "xml"};
  return keyword.starts_with("x-") || std::ranges::count(annotations, keyword) > 0;
}

Types named_types(const Json& name) {
  constexpr std::pair<std::string_view, Types> names[] = {
      {"array", type::array},   {"boolean", type::boolean}, {"integer", type::integer}, {"null", type::null},
      {"number", type::number}, {"object", type::object},   {"string", type::string}};
  for (const auto& [spelling, types] : names) {
    if (name.string() == spelling) return types;
  }
  name.reject(fmt::format("\"{:.40}\" is not a type", name.string()));
}

int32_t read_count(const Json& value, bool is_least) {
  const double count = value.number();
  if (count < 0 || count != std::floor(count)) value.reject("expected a whole number that is not negative");
  if (is_least && count >= unbounded) value.reject(fmt::format("the limit is {}", unbounded - 1));
  return static_cast<int32_t>(std::min<double>(count, unbounded));
}

long double exact_value(const Json& number) {
  return number.is_integer_literal() ? static_cast<long double>(number.integer()) : number.number();
}

/// It may have been a long integer, which was rounded when it was parsed.
bool may_be_rounded(const Json& number) {
  return !number.is_integer_literal() && std::abs(number.number()) >= 0x1p63;
}

/// The nearest number within a bound. `inward` is plus or minus infinity.
long double closed_bound(const Json& bound, bool exclusive, long double inward) {
  if (may_be_rounded(bound)) return std::nextafter(bound.number(), static_cast<double>(inward));
  return exclusive ? std::nextafter(exact_value(bound), inward) : exact_value(bound);
}

/// One step of a JSON pointer in a URI's fragment.
std::string unescaped(std::string_view step) {
  std::string name;
  for (size_t i = 0; i < step.size(); ++i) {
    auto byte = static_cast<uint8_t>(step[i]);
    if (byte == '%' && i + 2 < step.size())
      i = std::from_chars(&step[i + 1], &step[i + 2] + 1, byte, 16).ptr - step.data() - 1;
    name += static_cast<char>(byte);
  }
  return utf8::replace_all(utf8::replace_all(name, "~1", "/"), "~0", "~");
}

class SchemaReader {
 public:
  SchemaReader(const Json& root, RuleSet& rules) : root_(root), rules_(&rules) {
    if (root.dump().size() > max_schema_bytes)
      root.reject(fmt::format("it is too large: the limit is {} bytes", max_schema_bytes));
    old_draft_ = root.is_object() && root.string_or("$schema", "").find("/draft-0") != std::string_view::npos;
  }

  Schema read() && {
    targets_["#"] = add(root_);
    // The targets of references wait here, so that a long chain of them takes no stack.
    for (waiting_.push_back(0); !waiting_.empty();) {
      const SchemaId id = waiting_.back();
      waiting_.pop_back();
      fill(schema_[id]);
    }
    if (inner_id_ && has_references_) inner_id_->reject("it changes what $ref means, which is not supported");
    return std::move(schema_);
  }

 private:
  SchemaId add(const Json& source) {
    rules_->budget().spend(200);
    schema_.push_back({source});
    return static_cast<SchemaId>(schema_.size()) - 1;
  }

  SchemaId read_one(const Json& source) {
    const SchemaId id = add(source);
    fill(schema_[id]);
    return id;
  }

  std::vector<SchemaId> read_list(const Json& list) {
    std::vector<SchemaId> ids;
    for (const Json& item : list.items()) ids.push_back(read_one(item));
    return ids;
  }

  SchemaId add_type(const Json& source, Types types) {
    const SchemaId id = add(source);
    schema_[id].constraints.types = types;
    return id;
  }

  void fill(Subschema& outer) {
    const Json source = outer.source;
    if (source.is_bool()) {
      if (!source.boolean()) outer.constraints.types = 0;
      return;
    }
    if (!source.is_object()) source.reject("a schema is an object, true or false");
    if (const auto id = source.find("$id"); id && &outer != &schema_[0] && !id->string().starts_with('#'))
      inner_id_ = id;
    const bool nullable = source.boolean_or("nullable", false);
    if (nullable) outer.any_of.push_back({add(source), add_type(source, type::null)});
    Subschema& node = nullable ? schema_[outer.any_of[0][0]] : outer;
    int enforced = 0;
    for (const auto& member : source.members()) {
      const std::string_view keyword = member.first;
      const Json& value = member.second;
      rules_->budget().spend(20);
      if (is_annotation(keyword) || keyword == "nullable" || (value.is_null() && keyword != "const"))
        continue;
      ++enforced;
      at_place(value, [&] {
        if (read_combination(node, keyword, value)) return;
        ++node.keywords;
        if (read_for_numbers(node, keyword, value) || read_for_strings(node, keyword, value) ||
            read_for_arrays(node, keyword, value) || read_for_objects(node, keyword, value)) {
          return;
        }
        fail("the keyword \"{:.60}\" is not supported", keyword);
      });
    }
    node.may_be_ignored = old_draft_ && enforced > 1 && source.find("$ref");
  }

  bool read_combination(Subschema& node, std::string_view keyword, const Json& value) {
    if (keyword == "type") {
      Types types = 0;
      for (const Json& name : value.is_array() ? value.items() : std::vector{value})
        types |= named_types(name);
      node.constraints.types &= types;
    } else if (keyword == "$ref") {
      node.all_of.push_back(follow(value.string()));
    } else if (keyword == "not") {
      node.negated = read_one(value);
    } else if (keyword == "allOf" || keyword == "anyOf" || keyword == "oneOf") {
      const std::vector<SchemaId> ids = read_list(value);
      if (ids.empty()) fail("the list is empty");
      if (keyword == "allOf") node.all_of.insert(node.all_of.end(), ids.begin(), ids.end());
      if (keyword == "anyOf") node.any_of.push_back(ids);
      if (keyword == "oneOf") node.one_of = ids;
    } else if (keyword == "enum" || keyword == "const") {
      node.all_of.push_back(add_constants(value, keyword == "enum" ? value.items() : std::vector{value}));
    } else {
      return false;
    }
    return true;
  }

  SchemaId follow(std::string_view reference) {
    has_references_ = true;
    if (const auto known = targets_.find(reference); known != targets_.end()) return known->second;
    if (!reference.starts_with("#/"))
      fail("\"{:.100}\" is not supported; only a pointer into the schema is, such as \"#/$defs/a\"",
           reference);
    Json target = root_;
    for (std::string_view rest = reference.substr(1); !rest.empty();) {
      const std::string_view step = rest.substr(1, rest.find('/', 1) - 1);
      rest.remove_prefix(1 + step.size());
      const std::optional<Json> next = child(target, unescaped(step));
      if (!next) fail("\"{:.100}\" leads nowhere", reference);
      target = *next;
      if (const auto id = target.is_object() ? target.find("$id") : std::nullopt;
          id && id->is_string() && !rest.empty())
        inner_id_ = id;
    }
    // References may spell one target in many ways, and it is read for each.
    rules_->budget().spend(target.dump().size() / 2);
    waiting_.push_back(add(target));
    return targets_[reference] = waiting_.back();
  }

  std::optional<Json> child(const Json& parent, const std::string& name) const {
    if (parent.is_object()) return parent.find(name);
    if (!parent.is_array()) return std::nullopt;
    const std::vector<Json> items = parent.items();
    rules_->budget().spend(2 * items.size());
    size_t index = items.size();
    std::from_chars(name.data(), name.data() + name.size(), index);
    if (index >= items.size() || name != std::to_string(index)) return std::nullopt;
    return items[index];
  }

  /// A schema that takes these values alone.
  SchemaId add_constants(const Json& source, const std::vector<Json>& values) {
    std::vector<SchemaId> kinds{add_type(source, 0)};
    Subschema& scalars = schema_[kinds[0]];
    Constraints& listed = scalars.constraints;
    listed.strings.emplace();
    listed.numbers.emplace();
    for (const Json& value : values) {
      rules_->budget().spend(30);
      if (value.is_null()) listed.types |= type::null;
      if (value.is_bool()) listed.types |= value.boolean() ? type::true_value : type::false_value;
      if (value.is_string()) listed.strings->push_back(value.string());
      if (value.is_array() || value.is_object()) kinds.push_back(add_constant_container(value));
      if (!value.is_number()) continue;
      if (may_be_rounded(value)) value.reject("a constant must lie within the range of 64-bit integers");
      listed.numbers->emplace(exact_value(value), !value.is_integer_literal());
    }
    std::ranges::sort(*listed.strings);
    listed.strings->erase(std::ranges::unique(*listed.strings).begin(), listed.strings->end());
    if (!listed.strings->empty()) listed.types |= type::string;
    if (!listed.numbers->empty()) listed.types |= type::number;
    scalars.keywords = 1;
    if (kinds.size() == 1) return kinds[0];
    const SchemaId id = add(source);
    schema_[id].any_of.push_back(kinds);
    return id;
  }

  SchemaId add_constant_container(const Json& value) {
    const SchemaId id = add_type(value, value.is_array() ? type::array : type::object);
    Subschema& node = schema_[id];
    node.keywords = 2;
    if (value.is_array()) {
      for (const Json& item : value.items()) node.prefix_items.push_back(add_constants(item, {item}));
      const auto size = static_cast<int32_t>(node.prefix_items.size());
      node.constraints.items = {size, size};
      return id;
    }
    for (const auto& [name, member] : value.members()) {
      node.properties[name] = add_constants(member, {member});
      node.required.push_back(name);
    }
    node.property_order = node.required;
    node.additional_properties = add_type(value, 0);
    return id;
  }

  static bool read_for_numbers(Subschema& node, std::string_view keyword, const Json& value) {
    constexpr long double infinity = std::numeric_limits<long double>::infinity();
    Interval& interval = node.constraints.interval;
    if (keyword == "multipleOf") {
      if (value.number() <= 0) fail("expected a number above 0");
      // Validators divide in floating point, by which 0.07 is no multiple of 0.01.
      if (value.number() != std::floor(value.number()))
        fail("multipleOf is supported only for whole numbers");
      node.constraints.multiple_of = value.integer();
      return true;
    }
    const bool lower = keyword == "minimum" || keyword == "exclusiveMinimum";
    if (!lower && keyword != "maximum" && keyword != "exclusiveMaximum") return false;
    const bool exclusive = keyword.starts_with("exclusive");
    // In draft 4 it is a flag for the other keyword.
    const bool is_flag = exclusive && value.is_bool();
    const std::optional<Json> bound = is_flag ? node.source.find(lower ? "minimum" : "maximum") : value;
    if (!bound || (is_flag && !value.boolean())) return true;
    if (lower) interval.low = std::max(interval.low, closed_bound(*bound, exclusive, infinity));
    if (!lower) interval.high = std::min(interval.high, closed_bound(*bound, exclusive, -infinity));
    return true;
  }

  Pattern read_pattern(std::string_view text) const { return {rules_->pattern(text, Matches::surely), text}; }

  bool read_for_strings(Subschema& node, std::string_view keyword, const Json& value) const {
    Constraints& constraints = node.constraints;
    if (keyword == "minLength") {
      constraints.length.min = read_count(value, true);
    } else if (keyword == "maxLength") {
      constraints.length.max = read_count(value, false);
    } else if (keyword == "pattern") {
      constraints.patterns.push_back(read_pattern(value.string()));
    } else if (keyword == "format") {
      const std::optional<Format> format =
          find_format(value.string(), node.source.find("pattern").has_value());
      if (!format) fail("the format \"{:.40}\" is not supported", value.string());
      if (!format->pattern.empty())
        constraints.patterns.push_back({rules_->pattern(format->pattern, Matches::surely)});
      constraints.format_length = format->max_length;
      constraints.format_interval = format->interval;
    } else {
      return false;
    }
    return true;
  }

  bool read_for_arrays(Subschema& node, std::string_view keyword, const Json& value) {
    if (keyword == "minItems") {
      node.constraints.items.min = read_count(value, true);
    } else if (keyword == "maxItems") {
      node.constraints.items.max = read_count(value, false);
    } else if (keyword == "uniqueItems") {
      node.constraints.unique_items = value.boolean();
    } else if (keyword == "prefixItems") {
      if (old_draft_) fail("the draft that $schema names has no prefixItems");
      node.prefix_items = read_list(value);
    } else if (keyword == "items" && value.is_array()) {
      if (node.source.find("prefixItems")) fail("beside prefixItems, this is one schema");
      node.prefix_items = read_list(value);
    } else if (keyword == "items") {
      node.items = read_one(value);
    } else if (keyword == "additionalItems") {
      // It has a meaning only after a list.
      if (const auto items = node.source.find("items"); items && items->is_array())
        node.items = read_one(value);
    } else {
      return false;
    }
    return true;
  }

  bool read_for_objects(Subschema& node, std::string_view keyword, const Json& value) {
    if (keyword == "minProperties") {
      node.constraints.properties.min = read_count(value, true);
    } else if (keyword == "maxProperties") {
      node.constraints.properties.max = read_count(value, false);
    } else if (keyword == "required") {
      for (const Json& name : value.items()) node.required.push_back(name.string());
    } else if (keyword == "properties") {
      for (const auto& [name, property] : value.members()) {
        node.property_order.push_back(name);
        node.properties[name] = read_one(property);
      }
    } else if (keyword == "patternProperties") {
      for (const auto& member : value.members()) {
        const Pattern keys = at_place(member.second, [&] { return read_pattern(member.first); });
        node.pattern_properties.push_back({keys, read_one(member.second)});
      }
    } else if (keyword == "additionalProperties") {
      node.additional_properties = read_one(value);
    } else if (keyword == "propertyNames") {
      node.property_names = read_one(value);
    } else {
      return false;
    }
    return true;
  }

  Json root_;
  RuleSet* rules_;
  bool old_draft_ = false;
  Schema schema_;
  std::map<std::string_view, SchemaId> targets_;
  std::vector<SchemaId> waiting_;
  bool has_references_ = false;
  std::optional<Json> inner_id_;
};

}  // namespace

Schema read_schema(const Json& root, RuleSet& rules) { return SchemaReader(root, rules).read(); }

}  // namespace ck::grammar
