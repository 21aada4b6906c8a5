// Values as text. An escape sequence has the mark of the character that it stands for.
#pragma once

#include <optional>

#include "chat/value.hpp"

namespace ck::jinja {

/// Python's str(), which is what {{ value }} prints.
Value to_string(const Value& value);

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
