#include "text/unicode_forms.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <vector>

#include <utf8proc.h>

#include "support/utf8.hpp"

namespace ck {
namespace {

// `tokenizers` normalises by Unicode 9, so it leaves these newer marks and composites alone.
// U+11A7 never composes, but utf8proc 2.8 drops it after a Hangul syllable.
constexpr utf8::Range inert_characters[] = {
    {0x5C8, 0x5C9},     {0x7FD, 0x7FD},     {0x897, 0x89F},     {0x8CA, 0x8D3},     {0x9FE, 0x9FE},
    {0xC3C, 0xC3C},     {0xD3B, 0xD3C},     {0xEBA, 0xEBA},     {0x11A7, 0x11A7},   {0x1715, 0x1715},
    {0x1ABF, 0x1AF0},   {0x1DF6, 0x1DFA},   {0xA82C, 0xA82C},   {0x105C0, 0x105FF}, {0x10D24, 0x10D27},
    {0x10D69, 0x10D6D}, {0x10EAB, 0x10EAC}, {0x10ECB, 0x10ECF}, {0x10EF0, 0x10EFB}, {0x10EFD, 0x10EFF},
    {0x10F46, 0x10F50}, {0x10F82, 0x10F85}, {0x11070, 0x11070}, {0x1133B, 0x1133B}, {0x11380, 0x113FF},
    {0x1145E, 0x1145E}, {0x11839, 0x1183A}, {0x11900, 0x1195F}, {0x119E0, 0x119E0}, {0x11A34, 0x11A34},
    {0x11A47, 0x11A47}, {0x11A99, 0x11A99}, {0x11D42, 0x11D42}, {0x11D44, 0x11D45}, {0x11D97, 0x11D97},
    {0x11F41, 0x11F42}, {0x16100, 0x1613F}, {0x16D40, 0x16D7F}, {0x16FF0, 0x16FF1}, {0x1D127, 0x1D128},
    {0x1D250, 0x1D252}, {0x1D25B, 0x1D25C}, {0x1D25F, 0x1D25F}, {0x1D280, 0x1D281}, {0x1E08F, 0x1E08F},
    {0x1E130, 0x1E136}, {0x1E2AE, 0x1E2AE}, {0x1E2EC, 0x1E2EF}, {0x1E4EC, 0x1E4EF}, {0x1E5EE, 0x1E5EF},
    {0x1E6E3, 0x1E6E3}, {0x1E6E6, 0x1E6E6}, {0x1E6EE, 0x1E6EF}, {0x1E6F5, 0x1E6F5}};

// And these newer characters keep their shapes.
constexpr utf8::Range newer_variants[] = {{0x32FF, 0x32FF},   {0xA7F1, 0xA7F4},   {0xAB69, 0xAB69},
                                          {0x10781, 0x107BA}, {0x1CCD6, 0x1CCF9}, {0x1E030, 0x1E06D},
                                          {0x1F16C, 0x1F16C}, {0x1FBF0, 0x1FBF9}};

bool is_inert(char32_t code) {
  return code >= inert_characters[0].first &&
         (utf8::contains(inert_characters, code) || utf8::contains(newer_variants, code));
}

utf8proc_option_t options_of(stage::UnicodeForm form) {
  return static_cast<utf8proc_option_t>(UTF8PROC_STABLE |
                                        (form.composed ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                                        (form.compatible ? UTF8PROC_COMPAT : 0));
}

/// Room for the longest decomposition.
using CharacterParts = std::array<int32_t, 18>;

std::span<const int32_t> decompose(char32_t code, stage::UnicodeForm form, CharacterParts& room) {
  return std::span(room).first(utf8proc_decompose_char(static_cast<int32_t>(code), room.data(),
                                                       std::ssize(room), options_of(form), nullptr));
}

bool attaches_to_previous(char32_t code, stage::UnicodeForm form) {
  if (code < 0x300 || is_inert(code)) return false;
  CharacterParts room;
  const int32_t first = decompose(code, form, room)[0];
  const bool hangul_vowel_or_final = first >= 0x1161 && first <= 0x11C2;
  const utf8proc_category_t category = utf8proc_category(first);
  return hangul_vowel_or_final || category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC;
}

/// The end of the stretch from `begin` that normalises independently of what follows.
size_t cluster_end(std::string_view text, size_t begin, stage::UnicodeForm form) {
  size_t end = begin + utf8::front(text.substr(begin)).size;
  while (end < text.size()) {
    const utf8::Character next = utf8::front(text.substr(end));
    if (!attaches_to_previous(next.code, form)) break;
    end += next.size;
  }
  return end;
}

int combining_class(int32_t code) { return utf8proc_get_property(code)->combining_class; }

// utf8proc's own ordering takes quadratic time on a long run of marks.
void order_marks(std::vector<int32_t>& codes) {
  for (auto first = codes.begin(); first != codes.end();) {
    first = std::ranges::find_if(first, codes.end(), combining_class);
    const auto last = std::ranges::find(first, codes.end(), 0, combining_class);
    if (!std::ranges::is_sorted(first, last, {}, combining_class)) {
      std::multimap<int, int32_t> by_class;  // Keeps the order within a class.
      for (auto mark = first; mark != last; ++mark) by_class.emplace(combining_class(*mark), *mark);
      for (const auto& entry : by_class) *first++ = entry.second;
    }
    first = last;
  }
}

/// The result lives in `codes`.
std::string_view in_form(std::string_view cluster, stage::UnicodeForm form, std::vector<int32_t>& codes) {
  codes.clear();
  while (!cluster.empty()) {
    const utf8::Character next = utf8::front(cluster);
    CharacterParts room;
    const std::span<const int32_t> parts = decompose(next.code, form, room);
    codes.insert(codes.end(), parts.begin(), parts.end());
    cluster.remove_prefix(next.size);
  }
  order_marks(codes);
  codes.push_back(0);  // Room for the terminator that utf8proc writes.
  const auto size = utf8proc_reencode(codes.data(), std::ssize(codes) - 1, options_of(form));
  return {reinterpret_cast<const char*>(codes.data()), static_cast<size_t>(size)};
}

}  // namespace

MarkedText to_form(stage::UnicodeForm form, MarkedView input) {
  MarkedText result;
  std::vector<int32_t> codes;
  size_t copied = 0;
  for (size_t begin = 0, end = 0; begin < input.text.size(); begin = end) {
    const utf8::Character first = utf8::front(input.text.substr(begin));
    end = is_inert(first.code) ? begin + first.size : cluster_end(input.text, begin, form);
    if (end == begin + 1 || is_inert(first.code)) continue;
    const MarkedView cluster = input.slice({begin, end});
    const std::string_view changed = in_form(cluster.text, form, codes);
    if (changed == cluster.text) continue;
    result.append(input.slice({copied, begin}));
    result.append(changed, cluster.has_literal());
    copied = end;
  }
  result.append(input.slice({copied, input.text.size()}));
  return result;
}

}  // namespace ck
