// Sets of code points.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/utf8.hpp"

namespace ck::grammar {

constexpr char32_t last_code = 0x10FFFF;

/// Sorted ranges that do not touch.
using CodeSet = std::vector<utf8::Range>;

/// From ranges in any order.
CodeSet joined(CodeSet ranges);
CodeSet either(CodeSet a, const CodeSet& b);
CodeSet both(const CodeSet& a, const CodeSet& b);
CodeSet all_but(const CodeSet& set);
/// The general categories whose names start so, such as `L` or `Nd`.
CodeSet category(std::string_view prefix);

/// The text is valid UTF-8.
std::u32string codes_of(std::string_view text);
std::string utf8_of(char32_t code);

}  // namespace ck::grammar
