#include "chat/numbers.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "chat/limits.hpp"
#include "chat/unicode.hpp"

namespace ck::jinja {

namespace {

// Holds every 64-bit integer and every double.
long double exactly(const Value& number) {
  return number.is_whole() ? static_cast<long double>(number.whole()) : number.number();
}

int64_t calculate_integer(std::string_view symbol, int64_t a, int64_t b) {
  int64_t result = 0;
  bool overflow = false;
  if (symbol == "+") {
    overflow = __builtin_add_overflow(a, b, &result);
  } else if (symbol == "-") {
    overflow = __builtin_sub_overflow(a, b, &result);
  } else if (symbol == "*") {
    overflow = __builtin_mul_overflow(a, b, &result);
  } else if (symbol == "**") {
    result = b % 2 == 0 ? 1 : a;
    if (b > 1) {
      const int64_t root = calculate_integer("**", a, b / 2);
      result = calculate_integer("*", calculate_integer("*", result, root), root);
    }
  } else if (b == -1) {
    overflow = symbol == "//" && __builtin_sub_overflow(0, a, &result);
  } else {
    const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);  // Python rounds down.
    result = symbol == "//" ? a / b - (rounded_up ? 1 : 0) : a % b + (rounded_up ? b : 0);
  }
  if (overflow) refuse_big_integer();
  return result;
}

double real_power(double a, double b) {
  const double result = std::pow(a, b);
  if (!std::isfinite(a) || !std::isfinite(b) || std::isfinite(result)) return result;
  if (std::isnan(result)) fail("complex numbers are not supported");
  fail("{}", a == 0 ? "division by zero" : "the power is too large");
}

double calculate_real(std::string_view symbol, double a, double b) {
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  if (symbol == "/") return a / b;
  if (symbol == "**") return real_power(a, b);
  const double rest = std::fmod(a, b);
  const bool rounded_up = rest != 0 && (rest < 0) != (b < 0);
  if (symbol == "%") return rounded_up ? rest + b : std::copysign(rest, b);
  const double quotient = (a - rest) / b - (rounded_up ? 1 : 0);
  if (quotient == 0) return std::copysign(0.0, a / b);
  return std::floor(quotient) + (quotient - std::floor(quotient) > 0.5 ? 1 : 0);
}

// In lower-case ASCII, without the white space around it. Digits may be of any script.
std::string plain_numeral(std::string_view text) {
  std::string result;
  spend_on_bytes(text.size());
  for (const Character& each : Characters(without_trailing_space(text.substr(skip_space(text, 0))))) {
    if (is_decimal(each.code)) {
      result += static_cast<char>('0' + decimal_value(each.code));
    } else if (each.code >= 'A' && each.code <= 'Z') {
      result += static_cast<char>(each.code - 'A' + 'a');
    } else {
      result += each.code > ' ' && each.code <= '~' ? static_cast<char>(each.code) : '?';
    }
  }
  return result;
}

// Takes off a sign, and says whether it was a minus.
bool take_sign(std::string& numeral) {
  const bool negative = numeral.starts_with('-');
  if (negative || numeral.starts_with('+')) numeral.erase(0, 1);
  return negative;
}

// False if one of them is not between two digits.
bool drop_underscores(std::string& numeral, bool letters_are_digits) {
  const auto is_numeral_digit = [&](size_t at) {
    if (at >= numeral.size()) return false;
    return (numeral[at] >= '0' && numeral[at] <= '9') || (letters_are_digits && numeral[at] >= 'a');
  };
  for (size_t at = 0; at < numeral.size(); ++at) {
    if (numeral[at] == '_' && !(is_numeral_digit(at - 1) && is_numeral_digit(at + 1))) return false;
  }
  std::erase(numeral, '_');
  return true;
}

// Whether a numeral that no double can hold is too large, and not too small.
bool is_huge(std::string_view numeral) {
  const std::string_view digits = numeral.substr(0, numeral.find('e'));
  const auto point = static_cast<double>(std::min(digits.find('.'), digits.size()));
  const double exponent = digits == numeral ? 0 : parse_real(numeral.substr(digits.size() + 1)).value_or(0);
  return point - static_cast<double>(digits.find_first_not_of("0.")) + exponent > 0;
}

std::string digits_in(std::chars_format notation, double number, int64_t precision) {
  check_text_size(precision);
  spend(precision);
  std::string digits(precision + std::numeric_limits<double>::max_exponent10 + 8, '\0');
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number, notation,
                                  static_cast<int>(precision))
                        .ptr;
  digits.resize(end - digits.data());
  return digits;
}

}  // namespace

void refuse_big_integer() { fail("integers of more than 64 bits are not supported"); }

Value calculate_numbers(std::string_view symbol, const Value& a, const Value& b) {
  if (b.number() == 0 && (symbol == "/" || symbol == "//" || symbol == "%")) fail("division by zero");
  if (a.is_whole() && b.is_whole() && symbol != "/" && (symbol != "**" || b.whole() >= 0))
    return Value::integer(calculate_integer(symbol, a.whole(), b.whole()));
  return Value::real(calculate_real(symbol, a.number(), b.number()));
}

Value negate(const Value& number) {
  return number.is_whole() ? Value::integer(calculate_integer("-", 0, number.whole()))
                           : Value::real(-number.number());
}

std::partial_ordering order_of_numbers(const Value& a, const Value& b) { return exactly(a) <=> exactly(b); }

int64_t to_whole(double number) {
  if (!std::isfinite(number)) fail("{} is not an integer", real_repr(number));
  if (number < -0x1p63 || number >= 0x1p63) refuse_big_integer();
  return static_cast<int64_t>(number);
}

std::optional<int64_t> parse_integer(std::string_view text, int64_t base) {
  std::string numeral = plain_numeral(text);
  const bool negative = take_sign(numeral);
  for (const auto& [prefix, implied] : {std::pair{"0b", 2}, {"0o", 8}, {"0x", 16}}) {
    if (numeral.size() > 2 && numeral.starts_with(prefix) && (base == 0 || base == implied)) {
      numeral.erase(1, 1);
      base = implied;
      break;
    }
  }
  if (base == 0) base = 10;
  if (base < 2 || base > 36 || !drop_underscores(numeral, true) || numeral.starts_with('-'))
    return std::nullopt;
  if (negative) numeral.insert(numeral.begin(), '-');
  int64_t value = 0;
  const char* last = numeral.data() + numeral.size();
  const auto [end, error] = std::from_chars(numeral.data(), last, value, static_cast<int>(base));
  if (end != last || error == std::errc::invalid_argument) return std::nullopt;
  if (error != std::errc()) refuse_big_integer();
  return value;
}

std::optional<double> parse_real(std::string_view text) {
  std::string numeral = plain_numeral(text);
  const bool negative = take_sign(numeral);
  if (!drop_underscores(numeral, false) || numeral.starts_with('-') || numeral.ends_with(')'))
    return std::nullopt;
  double value = 0;
  const char* last = numeral.data() + numeral.size();
  const auto [end, error] = std::from_chars(numeral.data(), last, value);
  if (end != last || error == std::errc::invalid_argument) return std::nullopt;
  if (error != std::errc()) value = is_huge(numeral) ? std::numeric_limits<double>::infinity() : 0;
  return negative ? -value : value;
}

// fmt, like Python, writes the shortest digits, with an exponent below 1e-4 and from 1e16.
std::string real_repr(double number) {
  if (std::isnan(number)) return "nan";
  std::string digits = fmt::format("{}", number);
  if (digits.find_first_of(".ei") == std::string::npos) digits += ".0";
  return digits;
}

std::string fixed_digits(double number, int64_t precision) {
  return digits_in(std::chars_format::fixed, number, precision);
}

std::string scientific_digits(double number, int64_t precision) {
  return digits_in(std::chars_format::scientific, number, precision);
}

}  // namespace ck::jinja
