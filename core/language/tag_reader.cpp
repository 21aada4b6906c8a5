#include "language/tag_reader.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>
#include <vector>

#include "grammar/parser.hpp"
#include "language/markers.hpp"
#include "language/value_reader.hpp"

namespace ck {
namespace {

constexpr auto type_names =
    std::to_array<std::string_view>({"string", "integer", "number", "boolean", "null", "array", "object"});

constexpr unsigned type_bit(std::string_view name) {
  const auto* found = std::ranges::find(type_names, name);
  return found == type_names.end() ? 0 : 1U << (found - type_names.begin());
}

constexpr unsigned string_type = type_bit("string");
constexpr unsigned any_type = (1U << type_names.size()) - 1;

/// Those that a JSON text has. A whole number has two.
unsigned types_of_text(std::string_view json) {
  constexpr std::string_view first_bytes = "\"tfn[{";
  constexpr auto names =
      std::to_array<std::string_view>({"string", "boolean", "boolean", "null", "array", "object"});
  if (const size_t kind = first_bytes.find(json[0]); kind != std::string_view::npos)
    return type_bit(names.at(kind));
  return type_bit("number") | (json.find_first_of(".eE") == std::string_view::npos ? type_bit("integer") : 0);
}

unsigned types_of_value(const Json& value) {
  if (value.is_string()) return string_type;
  return types_of_text(value.is_array() ? "[" : value.is_object() ? "{" : value.dump());
}

std::optional<Json> member_of(const Json& schema, std::string_view key) {
  return schema.is_object() ? schema.find(key) : std::nullopt;
}

/// Finds the types that a schema names for a property. The schema has not been checked, and may be anything.
class TypeSearch {
 public:
  explicit TypeSearch(Json root) : root_(std::move(root)) {}

  unsigned of_property(std::string_view name) && {
    unsigned types = 0;
    for (const Json& object : parts_of(root_)) {
      const std::optional<Json> properties = member_of(object, "properties");
      std::optional<Json> property = properties ? member_of(*properties, name) : std::nullopt;
      if (!property) property = member_of(object, "additionalProperties");
      for (const Json& part : property ? parts_of(*property) : std::vector<Json>()) {
        for (const Json& type : listed_in(part, "type"))
          types |= type.is_string() ? type_bit(type.string()) : 0;
        for (const Json& value : listed_in(part, "enum")) types |= types_of_value(value);
        if (const auto value = member_of(part, "const")) types |= types_of_value(*value);
      }
    }
    return types == 0 ? any_type : types;
  }

 private:
  std::vector<Json> listed_in(const Json& schema, std::string_view key) {
    const std::optional<Json> list = steps_left_ > 0 ? member_of(schema, key) : std::nullopt;
    if (!list) return {};
    std::vector<Json> items = list->is_array() ? list->items() : std::vector{*list};
    steps_left_ -= std::ssize(items);
    return items;
  }

  std::optional<Json> target_of(const Json& reference) {
    if (!reference.is_string() || !reference.string().starts_with('#')) return std::nullopt;
    steps_left_ -= std::ssize(reference.string());
    std::optional<Json> target = root_;
    for (std::string_view path = reference.string().substr(1); target && !path.empty();) {
      const size_t end = std::min(path.find('/', 1), path.size());
      target = member_of(*target, path.substr(1, end - 1));
      path.remove_prefix(end);
    }
    return target;
  }

  /// The schema, and the first of those that it refers to or is made of.
  std::vector<Json> parts_of(const Json& schema) {
    constexpr size_t most_parts = 256;
    std::vector<Json> parts{schema};
    for (size_t i = 0; i < parts.size() && parts.size() < most_parts && steps_left_ > 0; ++i) {
      const Json part = parts[i];
      for (const std::string_view key : {"anyOf", "oneOf", "allOf"})
        std::ranges::copy(listed_in(part, key), std::back_inserter(parts));
      const std::optional<Json> reference = member_of(part, "$ref");
      if (const auto target = reference ? target_of(*reference) : std::nullopt) parts.push_back(*target);
    }
    if (parts.size() > most_parts) parts.erase(parts.begin() + most_parts, parts.end());
    return parts;
  }

  Json root_;
  /// References multiply the work, which is done within a step of the model.
  int64_t steps_left_ = 100'000;
};

/// As JSON, if the text is one whole value.
std::optional<std::string> read_literal(const std::string& text) {
  try {
    ValueReader reader;
    std::string json;
    const size_t used = reader.read(text + ' ', json);
    const bool is_whole = reader.is_done() && used >= without_trailing_white_space(text).size() &&
                          text[leading_white_space(text)] != '(';
    return is_whole ? std::optional(json) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

size_t TagReader::read(std::string_view text, std::string& json) {
  size_t used = 0;
  while (!is_done_ && used < text.size()) {
    const size_t size = types_ ? read_value(text.substr(used), json) : read_tag(text.substr(used), json);
    if (size == 0) break;
    used += size;
  }
  return used;
}

size_t TagReader::read_tag(std::string_view text, std::string& json) {
  if (is_white_space(text[0])) return 1;
  const Match close = match_marker(text, function_close);
  if (close.state == Match::yes) {
    if (!has_parameter_) json += '{';
    // Only where the tool's schema is a choice of objects, and a later property has ruled a type out.
    if (valid_ && !may_go_on(json, "}")) fail("the model has written a call whose types cannot be told");
    json += '}';
    is_done_ = true;
  }
  if (close.state != Match::no) return close.size;
  const Match open = match_marker(text, parameter_open);
  if (open.state == Match::no) fail("the model has written a call with text outside its parameters");
  const size_t end = text.find(valid_ ? ">\n" : ">");
  if (end == std::string_view::npos || end + 1 == text.size()) return 0;
  const std::string_view name = text.substr(open.size, end - open.size);
  json += (std::exchange(has_parameter_, true) ? ", " : "{") + json_string(name) + ": ";
  if (valid_) {
    types_ = may_go_on(json, "-0123456789tfn[{") ? any_type : string_type;
  } else {
    types_ = TypeSearch(schema_).of_property(name);
  }
  if (types_ == string_type) json += '"';
  return end + (text[end + 1] == '\n' ? 2 : 1);
}

size_t TagReader::read_value(std::string_view text, std::string& json) {
  const size_t line_break = text[0] == '\n' ? 1 : 0;
  // A string within a list or an object may hold the tag, but not after a line break.
  const Match close =
      valid_ && line_break == 0 ? Match() : match_marker(text.substr(line_break), parameter_close);
  if (close.state == Match::undecided) return 0;
  if (close.state == Match::no) {
    if (types_ == string_type) {
      append_escaped(json, text[0]);
    } else {
      value_ += text[0];
    }
    return 1;
  }
  json += types_ == string_type ? "\"" : typed_value(json);
  value_.clear();
  types_.reset();
  return line_break + close.size;
}

std::string TagReader::typed_value(const std::string& json) const {
  const std::optional<std::string> literal = read_literal(value_);
  if (!literal || (literal->starts_with('"') && (*types_ & string_type) != 0)) return json_string(value_);
  const bool fits = valid_ ? may_go_on(json + *literal, ",}")
                           : (*types_ & string_type) == 0 || (types_of_text(*literal) & *types_) != 0;
  return fits ? *literal : json_string(value_);
}

bool TagReader::may_go_on(const std::string& json, std::string_view bytes) const {
  grammar::Parser parser(*valid_);
  const std::optional<grammar::Parser::Position> end = parser.after_text(parser.position(), name_ + json);
  return end &&
         std::ranges::any_of(bytes, [&](char byte) { return parser.after_byte(*end, byte).has_value(); });
}

}  // namespace ck
