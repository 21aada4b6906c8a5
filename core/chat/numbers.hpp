// Python's integers, as far as 64 bits go, and floats.
#pragma once

#include <compare>
#include <optional>

#include "chat/value.hpp"

namespace ck::jinja {

[[noreturn]] void refuse_big_integer();

/// `symbol` is one of + - * / // % **.
Value calculate_numbers(std::string_view symbol, const Value& a, const Value& b);
Value negate(const Value& number);
std::partial_ordering order_of_numbers(const Value& a, const Value& b);
/// Rounds towards zero.
int64_t to_whole(double number);

/// Python's int(text, base) and float(text), with nothing where those raise ValueError.
std::optional<int64_t> parse_integer(std::string_view text, int64_t base);
std::optional<double> parse_real(std::string_view text);

std::string real_repr(double number);
/// With `precision` digits after the point.
std::string fixed_digits(double number, int64_t precision);
std::string scientific_digits(double number, int64_t precision);

}  // namespace ck::jinja
