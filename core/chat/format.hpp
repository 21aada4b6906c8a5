// Python's two languages for formatting. A pattern that is markup escapes its values.
#pragma once

#include "chat/value.hpp"

namespace ck::jinja {

/// pattern % values
Value format_with_percent(const Value& pattern, const Value& values);
/// pattern.format(*positional, **named)
Value format_with_braces(const Value& pattern, const Values& positional, const Value& named);

}  // namespace ck::jinja
