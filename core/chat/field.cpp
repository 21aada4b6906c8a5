#include "chat/field.hpp"

#include <algorithm>
#include <cmath>

#include "chat/attributes.hpp"
#include "chat/limits.hpp"
#include "chat/numbers.hpp"
#include "chat/strings.hpp"
#include "chat/unicode.hpp"

namespace ck::jinja {

namespace {

Text aligned(const Text& text, const FieldStyle& style, char fallback) {
  const int64_t room = std::max<int64_t>(0, style.width - count_characters(text.view()));
  const char align = style.align != '\0' ? style.align : fallback;
  const int64_t before = align == '<' ? 0 : align == '^' ? room / 2 : room;
  return pad(text, style.fill, before, room - before);
}

// Zeros that fill it to `width` are grouped too.
std::string grouped(std::string_view digits, char separator, size_t group, int64_t width) {
  std::string result;
  for (size_t i = 0; i < digits.size() || std::ssize(result) < width; ++i) {
    spend(1);
    if (i > 0 && i % group == 0) result += separator;
    result += i < digits.size() ? digits[digits.size() - 1 - i] : '0';
  }
  return {result.rbegin(), result.rend()};
}

struct Numeral {
  bool negative;
  std::string prefix;
  std::string whole;
  std::string rest;
};

Text numeral_field(Numeral numeral, const FieldStyle& style) {
  std::string head;
  if (numeral.negative || style.sign == '+' || style.sign == ' ') head += numeral.negative ? '-' : style.sign;
  head += numeral.prefix;
  const int64_t room = style.align == '=' ? style.width - std::ssize(head) - std::ssize(numeral.rest) : 0;
  if (style.grouping != '\0' && !numeral.whole.empty()) {
    const bool by_fours = std::string_view("boxX").find(style.type) != std::string_view::npos;
    if (style.type == 'n' || (by_fours && style.grouping == ','))
      fail("this format cannot group its digits so");
    numeral.whole =
        grouped(numeral.whole, style.grouping, by_fours ? 4 : 3, style.fill.view() == "0" ? room : 0);
  }
  const auto cased = [&](const std::string& part) {
    return style.type >= 'A' && style.type <= 'Z' ? change_case(Text(part), Case::upper) : Text(part);
  };
  Text result = cased(head);
  result.append(repeat(style.fill, room - std::ssize(numeral.whole)));
  result.append(cased(numeral.whole + numeral.rest));
  return aligned(result, style, '>');
}

// The type g, or none with a precision: that one keeps a digit after the point.
std::string general_digits(double number, int64_t precision, const FieldStyle& style) {
  const bool keeps_point = style.type == '\0';
  std::string digits = scientific_digits(number, precision - 1);
  const int64_t exponent = parse_integer(digits.substr(digits.find('e') + 1), 10).value();
  if (exponent >= -4 && exponent < precision - (keeps_point ? 1 : 0))
    digits = fixed_digits(number, precision - 1 - exponent);
  if (style.alternate || digits.find('.') == std::string::npos) return digits;
  const size_t end = std::min(digits.find('e'), digits.size());
  size_t kept = digits.find_last_not_of('0', end - 1) + 1;
  if (digits[kept - 1] == '.') kept = keeps_point && end == digits.size() ? kept + 1 : kept - 1;
  return digits.erase(kept, end - kept);
}

std::string real_digits(double magnitude, const FieldStyle& style) {
  const int64_t precision = style.precision < 0 ? 6 : style.precision;
  if (!std::isfinite(magnitude) || (style.type == '\0' && style.precision < 0)) return real_repr(magnitude);
  if (style.type == 'e' || style.type == 'E') return scientific_digits(magnitude, precision);
  if (style.type == 'f' || style.type == 'F' || style.type == '%') return fixed_digits(magnitude, precision);
  return general_digits(magnitude, std::max<int64_t>(precision, 1), style);
}

}  // namespace

Text text_field(const Text& text, const FieldStyle& style) {
  if (style.precision < 0) return aligned(text, style, '<');
  return aligned(slice(Value::string(text), {}, Value::integer(style.precision), {}).text(), style, '<');
}

Text integer_field(int64_t number, const FieldStyle& style) {
  if (style.type == 'c') return aligned(character_text(number), style, '>');
  const uint64_t magnitude = number < 0 ? 0 - static_cast<uint64_t>(number) : number;
  Numeral numeral{number < 0, "", std::to_string(magnitude), ""};
  if (style.type == 'b') numeral = {number < 0, "0b", fmt::format("{:b}", magnitude), ""};
  if (style.type == 'o') numeral = {number < 0, "0o", fmt::format("{:o}", magnitude), ""};
  if (style.type == 'x' || style.type == 'X')
    numeral = {number < 0, "0x", fmt::format("{:x}", magnitude), ""};
  if (!style.alternate) numeral.prefix.clear();
  numeral.whole.insert(0, repeat(Text("0"), style.precision - std::ssize(numeral.whole)).view());
  return numeral_field(std::move(numeral), style);
}

Text real_field(double number, const FieldStyle& style) {
  if (style.type != '\0' && std::string_view("eEfFgGn%").find(style.type) == std::string_view::npos)
    fail("a float has no such format");
  const std::string digits = real_digits(std::fabs(style.type == '%' ? number * 100 : number), style);
  const size_t whole = std::min(digits.find_first_not_of("0123456789"), digits.size());
  Numeral numeral{std::signbit(number) && !std::isnan(number), "", digits.substr(0, whole),
                  digits.substr(whole)};
  if (style.no_negative_zero && parse_real(digits) == 0.0) numeral.negative = false;
  if (style.alternate && whole > 0 && !numeral.rest.starts_with('.'))
    numeral.rest.insert(numeral.rest.begin(), '.');
  if (style.type == '%') numeral.rest += '%';
  return numeral_field(std::move(numeral), style);
}

Text character_text(int64_t code) {
  if (code < 0 || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) fail("{} is not a character", code);
  return Text(encode_utf8(static_cast<int32_t>(code)));
}

}  // namespace ck::jinja
