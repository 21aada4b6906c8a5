#include <cmath>

#include "chat/builtins.hpp"
#include "chat/limits.hpp"
#include "chat/numbers.hpp"

namespace ck::jinja {

namespace {

std::optional<double> as_real(const Value& value) {
  value.require_defined();
  if (value.is_number()) return value.number();
  return value.is(Kind::string) ? parse_real(value.text().view()) : std::nullopt;
}

Value float_filter(const Value& value, const Arguments& arguments) {
  const auto [fallback] = arguments.bind({{"default", Value::real(0)}});
  const std::optional<double> number = as_real(value);
  return number ? Value::real(*number) : fallback;
}

Value int_filter(const Value& value, const Arguments& arguments) {
  const auto [fallback, base] =
      arguments.bind({{"default", Value::integer(0)}, {"base", Value::integer(10)}});
  if (value.is_whole()) return Value::integer(value.whole());
  if (value.is(Kind::string)) {
    if (const auto whole = parse_integer(value.text().view(), base.whole())) return Value::integer(*whole);
  }
  const std::optional<double> number = as_real(value);
  if (!number || std::isnan(*number) || (std::isinf(*number) && value.is(Kind::string))) return fallback;
  return Value::integer(to_whole(*number));
}

Value absolute(const Value& value) {
  if (!value.is_whole()) return Value::real(std::fabs(value.number()));
  return value.whole() < 0 ? negate(value) : Value::integer(value.whole());
}

Value power_of_ten(const Value& exponent) { return calculate_numbers("**", Value::integer(10), exponent); }

// To the nearest multiple of `unit`, and of two to the even one.
Value round_to_multiple(const Value& value, const Value& unit) {
  Value count = calculate_numbers("//", value, unit);
  const auto side =
      order_of_numbers(calculate_numbers("%", value, unit), calculate_numbers("/", unit, Value::integer(2)));
  if (std::is_gt(side) || (std::is_eq(side) && calculate_numbers("%", count, Value::integer(2)).truthy()))
    count = calculate_numbers("+", count, Value::integer(1));
  return calculate_numbers("*", count, unit);
}

Value round_to_nearest(const Value& value, const Value& precision) {
  constexpr int64_t all_digits = 400;
  if (value.is_whole() && (precision.is(Kind::none) || precision.whole() >= 0))
    return Value::integer(value.whole());
  if (precision.is(Kind::none)) return Value::integer(to_whole(std::nearbyint(value.number())));
  if (!std::isfinite(value.number()) || precision.whole() > all_digits) return value;
  if (precision.whole() >= 0)
    return Value::real(parse_real(fixed_digits(value.number(), precision.whole())).value());
  const Value rounded = round_to_multiple(value, power_of_ten(negate(precision)));
  return value.is_whole() ? rounded : Value::real(std::copysign(rounded.number(), value.number()));
}

Value round_filter(const Value& value, const Arguments& arguments) {
  const auto [precision, method] =
      arguments.bind({{"precision", Value::integer(0)}, {"method", Value::string("common")}});
  const std::string_view way = method.text().view();
  if (way == "common") return round_to_nearest(value, precision);
  if (way != "ceil" && way != "floor") fail("the method must be common, ceil or floor");
  const double scale = power_of_ten(precision).number();
  const double scaled = value.number() * scale;
  const int64_t whole = to_whole(way == "ceil" ? std::ceil(scaled) : std::floor(scaled));
  return calculate_numbers("/", Value::integer(whole), Value::real(scale));
}

Value file_size(const Value& value, const Arguments& arguments) {
  const bool binary = arguments.bind({{"binary", Value()}})[0].truthy();
  const std::optional<double> bytes = as_real(value);
  if (!bytes) value.reject("a number");
  const double base = binary ? 1024 : 1000;
  if (*bytes < base) return Value::string(*bytes == 1 ? "1 Byte" : fmt::format("{} Bytes", to_whole(*bytes)));
  std::string_view prefixes = binary ? "KMGTPEZY" : "kMGTPEZY";
  double unit = base * base;
  for (; prefixes.size() > 1 && !(*bytes < unit); prefixes.remove_prefix(1)) unit *= base;
  return Value::string(
      fmt::format("{} {}{}B", fixed_digits(base * *bytes / unit, 1), prefixes[0], binary ? "i" : ""));
}

}  // namespace

const Builtins& number_filters() {
  static const Builtins table{{"abs", without_arguments<absolute>},
                              {"filesizeformat", file_size},
                              {"float", float_filter},
                              {"int", int_filter},
                              {"round", round_filter}};
  return table;
}

}  // namespace ck::jinja
