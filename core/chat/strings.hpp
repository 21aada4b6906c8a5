// Python's string methods. Every byte of a result keeps the mark of the byte that it came from.
#pragma once

#include "chat/value.hpp"

namespace ck::jinja {

enum class Ends { left, right, both };
enum class Case { lower, upper, capitalized };

/// The offset of `part` at or after `from`, or npos. Takes linear time.
size_t search(std::string_view bytes, std::string_view part, size_t from = 0);

/// `characters` and `separator` are a string, or none for white space. A negative limit is none.
Text strip(const Text& text, const Value& characters, Ends ends);
Values split(const Text& text, const Value& separator, int64_t limit);
Text replace(const Text& text, const Text& from, const Text& to, int64_t limit);
Text join(const Values& strings, const Text& separator);
Text change_case(const Text& text, Case target);

}  // namespace ck::jinja
