// Python's operations on strings. Every byte of a result keeps the mark of the byte that it came from.
#pragma once

#include "chat/value.hpp"

namespace ck::jinja {

enum class Ends { left, right, both };

/// The offset of `part` at or after `from`, or npos. Takes linear time, as does search_backwards.
size_t search(std::string_view bytes, std::string_view part, size_t from = 0);
size_t search_backwards(std::string_view bytes, std::string_view part);
int64_t count_occurrences(std::string_view bytes, std::string_view part);

/// `characters` and `separator` are a string, or none for white space. A negative limit is none.
Text strip(const Text& text, const Value& characters, Ends ends);
Values split(const Text& text, const Value& separator, int64_t limit);
Values split_from_right(const Text& text, const Value& separator, int64_t limit);
Values split_lines(const Text& text, bool keep_ends);
Text replace(const Text& text, const Text& from, const Text& to, int64_t limit);
Text join(const Values& strings, const Text& separator);
Text repeat(const Text& text, int64_t times);
/// With copies of `fill` before and after it.
Text pad(const Text& text, const Text& fill, int64_t before, int64_t after);

/// Replaces each character for which `escape` gives a string that is not empty.
Text escape_characters(const Text& text, const std::function<std::string(int32_t code)>& escape);

}  // namespace ck::jinja
