#include "text/regex.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <new>
#include <span>
#include <string>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "support/error.hpp"
#include "support/utf8.hpp"

namespace ck {
namespace {

// Oniguruma knows Unicode 16, and PCRE2 10.40 knows Unicode 14. These were added in between.
constexpr utf8::Range new_capitals[] = {
    {0x1C89, 0x1C89}, {0xA7CB, 0xA7CC}, {0xA7DA, 0xA7DA}, {0xA7DC, 0xA7DC}, {0x10D50, 0x10D65}};
constexpr utf8::Range new_small_letters[] = {
    {0x1C8A, 0x1C8A}, {0xA7CD, 0xA7CD}, {0xA7DB, 0xA7DB}, {0x10D70, 0x10D85}, {0x1DF25, 0x1DF2A}};
constexpr utf8::Range new_modifier_letters[] = {{0x10D4E, 0x10D4E}, {0x10D6F, 0x10D6F}, {0x16D40, 0x16D42},
                                                {0x16D6B, 0x16D6C}, {0x1E030, 0x1E06D}, {0x1E4EB, 0x1E4EB}};
constexpr utf8::Range new_other_letters[] = {
    {0x105C0, 0x105F3}, {0x10D4A, 0x10D4D}, {0x10D4F, 0x10D4F}, {0x10EC2, 0x10EC4}, {0x1123F, 0x11240},
    {0x11380, 0x11389}, {0x1138B, 0x1138B}, {0x1138E, 0x1138E}, {0x11390, 0x113B5}, {0x113B7, 0x113B7},
    {0x113D1, 0x113D1}, {0x113D3, 0x113D3}, {0x11BC0, 0x11BE0}, {0x11F02, 0x11F02}, {0x11F04, 0x11F10},
    {0x11F12, 0x11F33}, {0x1342F, 0x1342F}, {0x13441, 0x13446}, {0x13460, 0x143FA}, {0x16100, 0x1611D},
    {0x16D43, 0x16D6A}, {0x18CFF, 0x18CFF}, {0x1B132, 0x1B132}, {0x1B155, 0x1B155}, {0x1E4D0, 0x1E4EA},
    {0x1E5D0, 0x1E5ED}, {0x1E5F0, 0x1E5F0}, {0x2B739, 0x2B739}, {0x2EBF0, 0x2EE5D}, {0x31350, 0x323AF}};
constexpr utf8::Range new_marks[] = {
    {0x897, 0x897},     {0xCF3, 0xCF3},     {0xECE, 0xECE},     {0x10D69, 0x10D6D}, {0x10EFC, 0x10EFF},
    {0x11241, 0x11241}, {0x113B8, 0x113C0}, {0x113C2, 0x113C2}, {0x113C5, 0x113C5}, {0x113C7, 0x113CA},
    {0x113CC, 0x113D0}, {0x113D2, 0x113D2}, {0x113E1, 0x113E2}, {0x11F00, 0x11F01}, {0x11F03, 0x11F03},
    {0x11F34, 0x11F3A}, {0x11F3E, 0x11F42}, {0x11F5A, 0x11F5A}, {0x13440, 0x13440}, {0x13447, 0x13455},
    {0x1611E, 0x1612F}, {0x1E08F, 0x1E08F}, {0x1E4EC, 0x1E4EF}, {0x1E5EE, 0x1E5EF}};
constexpr utf8::Range new_digits[] = {{0x10D40, 0x10D49}, {0x116D0, 0x116E3}, {0x11BF0, 0x11BF9},
                                      {0x11F50, 0x11F59}, {0x16130, 0x16139}, {0x16D70, 0x16D79},
                                      {0x1CCF0, 0x1CCF9}, {0x1E4F0, 0x1E4F9}, {0x1E5F1, 0x1E5FA}};

/// A set of characters: its two escapes, and what to write between brackets for it.
struct CharacterSet {
  std::string_view escape, negated_escape;
  std::string_view base;
  std::array<std::span<const utf8::Range>, 4> ranges;
};

// PCRE2's own \s takes U+180E, which is not white space.
constexpr CharacterSet character_sets[] = {
    {R"(\s)", R"(\S)", "", {utf8::white_space}},
    {R"(\p{L})",
     R"(\P{L})",
     R"(\p{L})",
     {new_capitals, new_small_letters, new_modifier_letters, new_other_letters}},
    {R"(\p{Lu})", R"(\P{Lu})", R"(\p{Lu})", {new_capitals}},
    {R"(\p{Ll})", R"(\P{Ll})", R"(\p{Ll})", {new_small_letters}},
    {R"(\p{Lm})", R"(\P{Lm})", R"(\p{Lm})", {new_modifier_letters}},
    {R"(\p{Lo})", R"(\P{Lo})", R"(\p{Lo})", {new_other_letters}},
    {R"(\p{M})", R"(\P{M})", R"(\p{M})", {new_marks}},
    {R"(\p{N})", R"(\P{N})", R"(\p{N}\x{1D2C0}-\x{1D2D3})", {new_digits}},
    {R"(\d)", R"(\D)", R"(\d)", {new_digits}}};

std::string members(const CharacterSet& set) {
  std::string result(set.base);
  for (const std::span<const utf8::Range> ranges : set.ranges) {
    for (const auto [first, last] : ranges)
      result += fmt::format(R"(\x{{{:X}}}-\x{{{:X}}})", uint32_t{first}, uint32_t{last});
  }
  return result;
}

[[noreturn]] void refuse(std::string_view construct) {
  fail("the regular expression uses \"{}\", which is not supported", construct);
}

/// Removes one escape from the start of `rest`.
std::string_view take_escape(std::string_view& rest) {
  const bool braces = rest.size() > 2 && rest[2] == '{' && std::string_view("pPx").find(rest[1]) != rest.npos;
  const std::string_view escape = rest.substr(0, braces ? std::min(rest.find('}'), rest.size()) + 1 : 2);
  rest.remove_prefix(escape.size());
  return escape;
}

std::string translate_escape(std::string_view escape, bool in_brackets) {
  for (const CharacterSet& set : character_sets) {
    if (escape == set.escape) return in_brackets ? members(set) : "[" + members(set) + "]";
    if (escape == set.negated_escape) {
      if (in_brackets) refuse(fmt::format("[{}]", escape));
      return "[^" + members(set) + "]";
    }
  }
  const bool named = escape.size() == 2 && std::isalnum(static_cast<unsigned char>(escape[1])) != 0;
  if (named && std::string_view("fnrtAz").find(escape[1]) == escape.npos) refuse(escape);
  return std::string(escape);
}

void refuse_other_dialect(std::string_view rest, bool in_brackets) {
  static constexpr std::string_view inside[] = {"[", "&&"};
  static constexpr std::string_view outside[] = {"}+", "{,", "(?m", "(?x", "(?i)", "(*", "[]", "[^]"};
  using Constructs = std::span<const std::string_view>;
  for (const std::string_view construct : in_brackets ? Constructs(inside) : Constructs(outside)) {
    if (rest.starts_with(construct)) refuse(in_brackets ? fmt::format("[{}", construct) : construct);
  }
}

std::string translate(std::string_view rest) {
  std::string result;
  bool in_brackets = false;
  while (!rest.empty()) {
    if (rest[0] == '\\') {
      result += translate_escape(take_escape(rest), in_brackets);
      continue;
    }
    refuse_other_dialect(rest, in_brackets);
    if (rest[0] == '[' || rest[0] == ']') in_brackets = rest[0] == '[';
    result += rest[0];
    rest.remove_prefix(1);
  }
  return result;
}

std::string describe(int error) {
  PCRE2_UCHAR message[256] = {};
  pcre2_get_error_message(error, message, sizeof message);
  return reinterpret_cast<const char*>(message);
}

PCRE2_SPTR code_units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

}  // namespace

std::string Regex::escape(std::string_view text) {
  std::string pattern;
  for (const char byte : text) {
    const auto code = static_cast<uint8_t>(byte);
    pattern +=
        code >= 0x80 || std::isalnum(code) != 0 ? std::string(1, byte) : fmt::format("\\x{{{:X}}}", code);
  }
  return pattern;
}

Regex::Regex(std::string_view pattern) {
  const std::string translated = translate(pattern);
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(code_units(translated), translated.size(),
                                   PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE, &error, &offset, nullptr);
  if (code == nullptr) fail("the regular expression \"{:.200}\" is not valid: {}", pattern, describe(error));
  // Where this fails, PCRE2 interprets the pattern instead.
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
  code_.reset(code, pcre2_code_free);
}

void Regex::for_each_match(std::string_view text, const std::function<void(TextRange)>& visit) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  if (!data || !context) throw std::bad_alloc();
  // Enough steps for several passes over the text, and too few for runaway backtracking. PCRE2 counts
  // anew at each place where a match may start, so every character can cost this much.
  pcre2_set_match_limit(context.get(), std::min<size_t>(10'000 + 16 * text.size(), UINT32_MAX));

  for (size_t start = 0; start < text.size();) {
    const int status = pcre2_match(code_.get(), code_units(text), text.size(), start, PCRE2_NO_UTF_CHECK,
                                   data.get(), context.get());
    if (status == PCRE2_ERROR_NOMATCH) return;
    if (status < 0) fail("the tokenizer's regular expression failed: {}", describe(status));
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data.get());
    const TextRange match{bounds[0], bounds[1]};
    visit(match);
    start = match.end;
    if (match.begin == match.end && start < text.size()) start += utf8::front(text.substr(start)).size;
  }
}

}  // namespace ck
