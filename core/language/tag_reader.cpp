#include "language/tag_reader.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>
#include <vector>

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

std::optional<Json> member_of(const Json& schema, std::string_view key) {
  return schema.is_object() ? schema.find(key) : std::nullopt;
}

std::vector<Json> listed_in(const Json& schema, std::string_view key) {
  const std::optional<Json> list = member_of(schema, key);
  if (!list) return {};
  return list->is_array() ? list->items() : std::vector{*list};
}

std::optional<Json> target_of(const Json& reference, const Json& root) {
  if (!reference.is_string() || !reference.string().starts_with('#')) return std::nullopt;
  std::optional<Json> target = root;
  for (std::string_view path = reference.string().substr(1); target && !path.empty();) {
    const size_t end = std::min(path.find('/', 1), path.size());
    target = member_of(*target, path.substr(1, end - 1));
    path.remove_prefix(end);
  }
  return target;
}

/// The schema, and those that it refers to or is made of. A schema that is not enforced may be anything.
std::vector<Json> parts_of(const Json& schema, const Json& root) {
  constexpr size_t most_parts = 256;
  std::vector<Json> parts{schema};
  for (size_t i = 0; i < parts.size() && parts.size() < most_parts; ++i) {
    const Json part = parts[i];
    for (const std::string_view key : {"anyOf", "oneOf", "allOf"})
      std::ranges::copy(listed_in(part, key), std::back_inserter(parts));
    const std::optional<Json> reference = member_of(part, "$ref");
    if (const auto target = reference ? target_of(*reference, root) : std::nullopt) parts.push_back(*target);
  }
  return parts;
}

unsigned types_of_property(const Json& root, std::string_view name) {
  unsigned types = 0;
  for (const Json& object : parts_of(root, root)) {
    const std::optional<Json> properties = member_of(object, "properties");
    std::optional<Json> property = properties ? member_of(*properties, name) : std::nullopt;
    if (!property) property = member_of(object, "additionalProperties");
    for (const Json& part : property ? parts_of(*property, root) : std::vector<Json>()) {
      for (const Json& type : listed_in(part, "type"))
        types |= type.is_string() ? type_bit(type.string()) : 0;
      for (const Json& value : listed_in(part, "enum")) types |= types_of_text(value.dump());
      if (const auto value = member_of(part, "const")) types |= types_of_text(value->dump());
    }
  }
  return types == 0 ? any_type : types;
}

struct Literal {
  /// Absent unless the text is one whole value.
  std::optional<std::string> json;
  bool ends_in_string = false;
};

Literal read_literal(const std::string& text) {
  try {
    ValueReader reader;
    std::string json;
    const size_t used = reader.read(text + ' ', json);
    const bool is_whole = reader.is_done() && used >= without_trailing_white_space(text).size() &&
                          text[leading_white_space(text)] != '(';
    return {is_whole ? std::optional(json) : std::nullopt, reader.is_in_string()};
  } catch (const Error&) {
    return {};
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
    json += has_parameter_ ? "}" : "{}";
    is_done_ = true;
  }
  if (close.state != Match::no) return close.size;
  const Match open = match_marker(text, parameter_open);
  if (open.state == Match::no) fail("the model has written a call with text outside its parameters");
  const size_t end = text.find('>');
  if (end == std::string_view::npos || end + 1 == text.size()) return 0;
  const std::string_view name = text.substr(open.size, end - open.size);
  types_ = types_of_property(schema_, name);
  json += (std::exchange(has_parameter_, true) ? ", " : "{") + json_string(name) + ": ";
  if (types_ == string_type) json += '"';
  return end + (text[end + 1] == '\n' ? 2 : 1);
}

size_t TagReader::read_value(std::string_view text, std::string& json) {
  const size_t line_break = text[0] == '\n' ? 1 : 0;
  const Match close = match_marker(text.substr(line_break), parameter_close);
  if (close.state == Match::undecided) return 0;
  if (types_ == string_type) {
    if (close.state == Match::no) {
      append_escaped(json, text[0]);
      return 1;
    }
    json += '"';
  } else {
    const bool may_be_string = (*types_ & string_type) != 0;
    const Literal literal = close.state == Match::yes ? read_literal(value_) : Literal();
    if (close.state == Match::no || (is_enforced_ && !may_be_string && literal.ends_in_string)) {
      value_ += text[0];
      return 1;
    }
    const bool is_typed =
        literal.json && (!may_be_string || (types_of_text(*literal.json) & *types_ & ~string_type) != 0);
    json += is_typed ? *literal.json : json_string(value_);
    value_.clear();
  }
  types_.reset();
  return line_break + close.size;
}

}  // namespace ck
