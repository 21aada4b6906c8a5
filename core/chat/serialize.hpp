// Values as text. An escape sequence has the mark of the character that it stands for.
#pragma once

#include <optional>

#include "chat/value.hpp"

namespace ck::jinja {

/// Python's str(), which is what {{ value }} prints.
Value to_string(const Value& value);
/// Python's repr().
Text to_repr(const Value& value);
/// Python's pprint.pformat().
Text to_pretty(const Value& value);
/// Escapes HTML's special characters, unless the value is markup already.
Value to_markup(const Value& value);
/// Such as \xe9 or \u8a9e.
std::string numeric_escape(int32_t code);

/// The options of Python's json.dumps.
struct JsonStyle {
  bool ascii_only = false;
  bool sort_keys = false;
  std::optional<Text> indent;
  Text item_separator{", "};
  Text key_separator{": "};
};

Text to_json(const Value& value, const JsonStyle& style);

}  // namespace ck::jinja
