#include "text/character_classes.hpp"

#include <utf8proc.h>

#include "support/utf8.hpp"

namespace ck::characters {
namespace {

// Within these ranges, all that belongs to the class today joined it later.
constexpr utf8::Range newer_controls[] = {{0x890, 0x8E2}, {0x110CD, 0x110CD}, {0x13430, 0x1343F}};
constexpr utf8::Range newer_punctuation[] = {{0x61D, 0x61D},     {0x9FD, 0xA76},     {0xC77, 0xC84},
                                             {0x1B7D, 0x1B7E},   {0x2E43, 0x2E5D},   {0x10EAD, 0x10F89},
                                             {0x1144B, 0x1145D}, {0x11660, 0x116B9}, {0x1183B, 0x11FFF},
                                             {0x12FF1, 0x12FF2}, {0x16E97, 0x16FE2}, {0x1E95E, 0x1E95F}};
constexpr utf8::Range newer_marks[] = {
    {0x7FD, 0x7FD},     {0x898, 0x8D3},     {0x9FE, 0x9FE},     {0xAFA, 0xAFF},     {0xB55, 0xB55},
    {0xC04, 0xC3C},     {0xCF3, 0xD00},     {0xD3B, 0xD3C},     {0xD81, 0xD81},     {0xEBA, 0xEBA},
    {0xECE, 0xECE},     {0x1715, 0x1715},   {0x180F, 0x180F},   {0x1ABF, 0x1ACE},   {0x1CF7, 0x1CF7},
    {0x1DF6, 0x1DFA},   {0xA82C, 0xA82C},   {0xA8FF, 0xA8FF},   {0x10D24, 0x10F85}, {0x11070, 0x11074},
    {0x110C2, 0x110C2}, {0x11145, 0x11146}, {0x111C9, 0x111C9}, {0x111CE, 0x111CF}, {0x11241, 0x11241},
    {0x1133B, 0x1133B}, {0x1145E, 0x1145E}, {0x1182C, 0x11A99}, {0x11D31, 0x13455}, {0x16F4F, 0x16F4F},
    {0x16F7F, 0x16F87}, {0x16FE4, 0x16FF1}, {0x1CF00, 0x1CF46}, {0x1E08F, 0x1E4EF}};
// Besides those.
constexpr utf8::Range newer_nonspacing_marks[] = {
    {0x8D4, 0x8E1},     {0x1885, 0x1886},   {0x1DFB, 0x1DFB},   {0xA8C5, 0xA8C5},   {0xA9BD, 0xA9BD},
    {0x1123E, 0x1123E}, {0x11438, 0x11446}, {0x11C30, 0x11CB6}, {0x1E000, 0x1E02A}, {0x1E944, 0x1E94A}};

constexpr utf8::Range ascii_symbols[] = {{'!', '/'}, {':', '@'}, {'[', '`'}, {'{', '~'}};
constexpr utf8::Range ideographs[] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                      {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                      {0x2F800, 0x2FA1F}};

bool has_category(char32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(code));
  return category >= first && category <= last;
}

}  // namespace

bool is_control(char32_t code) {
  return has_category(code, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO) &&
         !utf8::contains(newer_controls, code);
}

bool is_ideograph(char32_t code) { return code >= ideographs[0].first && utf8::contains(ideographs, code); }

// This one and the next two name the characters that have since left their class.
bool is_punctuation(char32_t code) {
  if (code < 0x80) return utf8::contains(ascii_symbols, code);
  return code == 0x166D || code == 0x111C9 ||
         (has_category(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO) &&
          !utf8::contains(newer_punctuation, code));
}

bool is_mark(char32_t code) {
  return code == 0x1CF2 || code == 0x1CF3 ||
         (has_category(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME) &&
          !utf8::contains(newer_marks, code));
}

bool is_nonspacing_mark(char32_t code) {
  return code == 0x1734 || (has_category(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_MN) && is_mark(code) &&
                            !utf8::contains(newer_nonspacing_marks, code));
}

}  // namespace ck::characters
