#include "grammar/code_set.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include <utf8proc.h>

namespace ck::grammar {
namespace {

std::map<std::string_view, CodeSet> list_categories() {
  std::map<std::string_view, CodeSet> sets;
  for (int32_t first = 0, end = 0; first <= int32_t{last_code}; first = end) {
    const utf8proc_category_t kind = utf8proc_category(first);
    while (end <= int32_t{last_code} && utf8proc_category(end) == kind) ++end;
    sets[utf8proc_category_string(first)].push_back(
        {static_cast<char32_t>(first), static_cast<char32_t>(end - 1)});
  }
  return sets;
}

}  // namespace

CodeSet joined(CodeSet ranges) {
  std::ranges::sort(ranges, {}, &utf8::Range::first);
  CodeSet set;
  for (const utf8::Range range : ranges) {
    if (set.empty() || range.first > set.back().last + 1) set.push_back(range);
    set.back().last = std::max(set.back().last, range.last);
  }
  return set;
}

CodeSet either(CodeSet a, const CodeSet& b) {
  a.insert(a.end(), b.begin(), b.end());
  return joined(std::move(a));
}

CodeSet both(const CodeSet& a, const CodeSet& b) { return all_but(either(all_but(a), all_but(b))); }

CodeSet all_but(const CodeSet& set) {
  CodeSet rest;
  char32_t next = 0;
  for (const auto [first, last] : set) {
    if (first > next) rest.push_back({next, first - 1});
    next = last + 1;
  }
  if (next <= last_code) rest.push_back({next, last_code});
  return rest;
}

CodeSet category(std::string_view prefix) {
  static const std::map<std::string_view, CodeSet> categories = list_categories();
  CodeSet ranges;
  for (const auto& [name, set] : categories) {
    if (name.starts_with(prefix)) ranges.insert(ranges.end(), set.begin(), set.end());
  }
  return joined(std::move(ranges));
}

std::u32string codes_of(std::string_view text) {
  std::u32string codes;
  while (!text.empty()) {
    const utf8::Character next = utf8::front(text);
    codes += next.code;
    text.remove_prefix(next.size);
  }
  return codes;
}

std::string utf8_of(char32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<int32_t>(code), bytes.data())};
}

}  // namespace ck::grammar
