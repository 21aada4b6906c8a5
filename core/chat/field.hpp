// One value, laid out as a format asks.
#pragma once

#include "chat/value.hpp"

namespace ck::jinja {

/// The parts of Python's format specification. A character that is left out is '\0'.
struct FieldStyle {
  Text fill{" "};
  char align = '\0';
  char sign = '\0';
  bool no_negative_zero = false;
  bool alternate = false;
  int64_t width = 0;
  char grouping = '\0';
  /// Negative if it is left out. For an integer, the least count of digits.
  int64_t precision = -1;
  char type = '\0';
};

Text text_field(const Text& text, const FieldStyle& style);
Text integer_field(int64_t number, const FieldStyle& style);
Text real_field(double number, const FieldStyle& style);
/// Python's chr().
Text character_text(int64_t code);

}  // namespace ck::jinja
