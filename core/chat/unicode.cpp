#include "chat/unicode.hpp"

#include <algorithm>
#include <array>

#include <utf8proc.h>

#include "chat/limits.hpp"
#include "support/utf8.hpp"

namespace ck::jinja {

namespace {

// The properties that utf8proc lacks, as of Unicode 14.

// Other_Lowercase
constexpr utf8::Range other_lowercase[] = {
    {0xAA, 0xAA},       {0xBA, 0xBA},       {0x2B0, 0x2B8},     {0x2C0, 0x2C1},    {0x2E0, 0x2E4},
    {0x345, 0x345},     {0x37A, 0x37A},     {0x1D2C, 0x1D6A},   {0x1D78, 0x1D78},  {0x1D9B, 0x1DBF},
    {0x2071, 0x2071},   {0x207F, 0x207F},   {0x2090, 0x209C},   {0x2170, 0x217F},  {0x24D0, 0x24E9},
    {0x2C7C, 0x2C7D},   {0xA69C, 0xA69D},   {0xA770, 0xA770},   {0xA7F8, 0xA7F9},  {0xAB5C, 0xAB5F},
    {0x10780, 0x10780}, {0x10783, 0x10785}, {0x10787, 0x107B0}, {0x107B2, 0x107BA}};
// Other_Uppercase
constexpr utf8::Range other_uppercase[] = {
    {0x2160, 0x216F}, {0x24B6, 0x24CF}, {0x1F130, 0x1F149}, {0x1F150, 0x1F169}, {0x1F170, 0x1F189}};
// Numeric_Type=Digit
constexpr utf8::Range other_digits[] = {
    {0xB2, 0xB3},     {0xB9, 0xB9},       {0x1369, 0x1371},   {0x19DA, 0x19DA},   {0x2070, 0x2070},
    {0x2074, 0x2079}, {0x2080, 0x2089},   {0x2460, 0x2468},   {0x2474, 0x247C},   {0x2488, 0x2490},
    {0x24EA, 0x24EA}, {0x24F5, 0x24FD},   {0x24FF, 0x24FF},   {0x2776, 0x277E},   {0x2780, 0x2788},
    {0x278A, 0x2792}, {0x10A40, 0x10A43}, {0x10E60, 0x10E68}, {0x11052, 0x1105A}, {0x1F100, 0x1F10A}};
// The ideographs that have a numeric value.
constexpr char32_t numeric_ideographs[] = {
    0x3405,  0x3483,  0x382A,  0x3B4D,  0x4E00,  0x4E03,  0x4E07,  0x4E09,  0x4E5D,  0x4E8C,  0x4E94,
    0x4E96,  0x4EBF,  0x4EC0,  0x4EDF,  0x4EE8,  0x4F0D,  0x4F70,  0x5104,  0x5146,  0x5169,  0x516B,
    0x516D,  0x5341,  0x5343,  0x5344,  0x5345,  0x534C,  0x53C1,  0x53C2,  0x53C3,  0x53C4,  0x56DB,
    0x58F1,  0x58F9,  0x5E7A,  0x5EFE,  0x5EFF,  0x5F0C,  0x5F0D,  0x5F0E,  0x5F10,  0x62FE,  0x634C,
    0x67D2,  0x6F06,  0x7396,  0x767E,  0x8086,  0x842C,  0x8CAE,  0x8CB3,  0x8D30,  0x9621,  0x9646,
    0x964C,  0x9678,  0x96F6,  0xF96B,  0xF973,  0xF978,  0xF9B2,  0xF9D1,  0xF9D3,  0xF9FD,  0x20001,
    0x20064, 0x200E2, 0x20121, 0x2092A, 0x20983, 0x2098C, 0x2099C, 0x20AEA, 0x20AFD, 0x20B19, 0x22390,
    0x22998, 0x23B1B, 0x2626D, 0x2F890};
// The punctuation that is Case_Ignorable.
constexpr utf8::Range word_joiners[] = {
    {0x27, 0x27},     {0x2E, 0x2E},     {0x3A, 0x3A},     {0xB7, 0xB7},
    {0x387, 0x387},   {0x55F, 0x55F},   {0x5F4, 0x5F4},   {0x2018, 0x2019},
    {0x2024, 0x2024}, {0x2027, 0x2027}, {0xFE13, 0xFE13}, {0xFE52, 0xFE52},
    {0xFE55, 0xFE55}, {0xFF07, 0xFF07}, {0xFF0E, 0xFF0E}, {0xFF1A, 0xFF1A}};
// Where XID_Start and XID_Continue differ from the categories.
constexpr utf8::Range never_in_identifiers[] = {{0x37A, 0x37A},   {0x2E2F, 0x2E2F}, {0xFC5E, 0xFC63},
                                                {0xFDFA, 0xFDFB}, {0xFE70, 0xFE70}, {0xFE72, 0xFE72},
                                                {0xFE74, 0xFE74}, {0xFE76, 0xFE76}, {0xFE78, 0xFE78},
                                                {0xFE7A, 0xFE7A}, {0xFE7C, 0xFE7C}, {0xFE7E, 0xFE7E}};
constexpr utf8::Range late_letters[] = {{0xE33, 0xE33}, {0xEB3, 0xEB3}, {0xFF9E, 0xFF9F}};
constexpr utf8::Range other_identifier_starts[] = {
    {0x5F, 0x5F}, {0x1885, 0x1886}, {0x2118, 0x2118}, {0x212E, 0x212E}};
constexpr utf8::Range other_identifier_parts[] = {{0xB7, 0xB7},     {0x387, 0x387},   {0x1369, 0x1371},
                                                  {0x19DA, 0x19DA}, {0x2118, 0x2118}, {0x212E, 0x212E}};

constexpr int32_t combining_iota = 0x345;

bool is_in(std::span<const utf8::Range> ranges, int32_t code) {
  return utf8::contains(ranges, static_cast<char32_t>(code));
}

// Such as "Lu".
std::string_view category_of(int32_t code) { return utf8proc_category_string(code); }

bool is_lower(int32_t code) { return category_of(code) == "Ll" || is_in(other_lowercase, code); }
bool is_upper(int32_t code) { return category_of(code) == "Lu" || is_in(other_uppercase, code); }
bool is_cased(int32_t code) { return is_lower(code) || is_upper(code) || category_of(code) == "Lt"; }

bool is_case_ignorable(int32_t code) {
  const std::string_view category = category_of(code);
  return category == "Mn" || category == "Me" || category == "Cf" || category == "Lm" || category == "Sk" ||
         is_in(word_joiners, code);
}

// Whether a cased letter is the next that counts, going one way from `at`.
bool borders_on_cased(std::string_view bytes, size_t at, bool forwards) {
  while (at != (forwards ? bytes.size() : 0)) {
    spend(1);
    const Character next = forwards ? character_at(bytes, at) : character_before(bytes, at);
    if (!is_case_ignorable(next.code)) return is_cased(next.code);
    at = forwards ? next.end : next.begin;
  }
  return false;
}

std::vector<int32_t> folded_codes(int32_t code) {
  std::array<int32_t, 4> codes{};
  int boundary = 0;
  const auto size = utf8proc_decompose_char(code, codes.data(), codes.size(), UTF8PROC_CASEFOLD, &boundary);
  return {codes.begin(), codes.begin() + size};
}

// A letter with no capital of its own, such as ß, gets the capitals of the letters that it folds to.
std::vector<int32_t> capital_codes(int32_t code, bool title) {
  std::vector<int32_t> codes = folded_codes(code);
  if (codes.size() == 1 || is_upper(code)) return {title ? utf8proc_totitle(code) : utf8proc_toupper(code)};
  if (title && codes.back() == U'ι') {
    if (category_of(utf8proc_totitle(code)) == "Lt") return {utf8proc_totitle(code)};
    codes.back() = combining_iota;
  }
  for (int32_t& each : codes) {
    each = utf8proc_toupper(each);
    if (title && is_cased(each)) break;
  }
  return codes;
}

std::vector<int32_t> codes_in_case(std::string_view bytes, const Character& letter, Case target) {
  if (target == Case::upper || target == Case::title)
    return capital_codes(letter.code, target == Case::title);
  if (target == Case::folded || letter.code == U'İ') return folded_codes(letter.code);
  if (letter.code == U'Σ' && borders_on_cased(bytes, letter.begin, false) &&
      !borders_on_cased(bytes, letter.end, true))
    return {U'ς'};
  return {utf8proc_tolower(letter.code)};
}

}  // namespace

bool is_letter(int32_t code) { return category_of(code)[0] == 'L'; }
bool is_decimal(int32_t code) { return category_of(code) == "Nd"; }
bool is_digit(int32_t code) { return is_decimal(code) || is_in(other_digits, code); }
bool is_alphanumeric(int32_t code) { return is_letter(code) || is_numeric(code); }
bool is_in_word(int32_t code) { return code == '_' || is_alphanumeric(code); }

bool is_numeric(int32_t code) {
  return category_of(code)[0] == 'N' ||
         std::ranges::binary_search(numeric_ideographs, static_cast<char32_t>(code));
}

bool is_printable(int32_t code) {
  return code == ' ' || (category_of(code)[0] != 'C' && category_of(code)[0] != 'Z');
}

bool starts_identifier(int32_t code) {
  if (is_in(other_identifier_starts, code)) return true;
  return (is_letter(code) || category_of(code) == "Nl") && !is_in(never_in_identifiers, code) &&
         !is_in(late_letters, code);
}

bool continues_identifier(int32_t code) {
  const std::string_view category = category_of(code);
  if (is_in(never_in_identifiers, code)) return false;
  return is_letter(code) || category == "Nl" || category == "Mn" || category == "Mc" || category == "Nd" ||
         category == "Pc" || is_in(other_identifier_parts, code);
}

// Unicode lays out each script's digits from 0 to 9.
int decimal_value(int32_t code) {
  int before = 0;
  while (is_decimal(code - before - 1)) ++before;
  return before % 10;
}

Text change_case(const Text& text, Case target) {
  Text result;
  bool after_cased = false;
  for (const Character& each : Characters(text.view())) {
    Case here = target;
    if (target == Case::capitalized) here = each.begin == 0 ? Case::title : Case::lower;
    if (target == Case::title && after_cased) here = Case::lower;
    if (target == Case::swapped) here = is_upper(each.code) ? Case::lower : Case::upper;
    after_cased = is_cased(each.code);
    if (!after_cased || (target == Case::swapped && category_of(each.code) == "Lt")) {
      result.append(text, each.begin, each.end);
      continue;
    }
    for (const int32_t code : codes_in_case(text.view(), each, here))
      result.append(encode_utf8(code), text.mark(each.begin));
  }
  return result;
}

bool has_case(std::string_view bytes, Case wanted) {
  bool any = false;
  bool after_cased = false;
  spend(bytes.size());
  for (const Character& each : Characters(bytes)) {
    const bool cased = is_cased(each.code);
    const bool wants_lower = wanted == Case::lower || (wanted == Case::title && after_cased);
    if (cased && (wanted == Case::upper ? !is_upper(each.code) : is_lower(each.code) != wants_lower))
      return false;
    any |= cased;
    after_cased = cased;
  }
  return any;
}

}  // namespace ck::jinja
