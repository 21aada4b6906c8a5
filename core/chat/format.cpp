#include "chat/format.hpp"

#include <algorithm>

#include "chat/attributes.hpp"
#include "chat/field.hpp"
#include "chat/limits.hpp"
#include "chat/numbers.hpp"
#include "chat/serialize.hpp"
#include "chat/strings.hpp"

namespace ck::jinja {

namespace {

// A place in a pattern.
struct Scanner {
  std::string_view bytes;
  size_t at = 0;

  bool done() const { return at == bytes.size(); }

  /// The next character if it is one of `choices`, and else '\0'.
  char take(std::string_view choices) {
    spend(1);
    return !done() && choices.find(bytes[at]) != std::string_view::npos ? bytes[at++] : '\0';
  }

  std::string_view take_until(std::string_view stops) {
    const size_t begin = at;
    at = std::min(bytes.find_first_of(stops, at), bytes.size());
    spend_on_bytes(at - begin);
    return bytes.substr(begin, at - begin);
  }

  std::optional<int64_t> take_number() {
    const size_t begin = at;
    at = std::min(bytes.find_first_not_of("0123456789", at), bytes.size());
    return parse_integer(bytes.substr(begin, at - begin), 10);
  }

  /// Moves past the bracket that closes an open one, and gives that bracket's offset.
  size_t close(std::string_view brackets) {
    for (int open = 1; open > 0;) {
      take_until(brackets);
      if (done()) fail("a '{}' in the format is not closed", brackets[0]);
      open += bytes[at++] == brackets[0] ? 1 : -1;
    }
    return at - 1;
  }
};

// `conversion` is s for str(), r for repr() or a for ascii().
Value converted(const Value& value, char conversion) {
  if (conversion == 's') return to_string(value);
  if (conversion == 'r') return Value::string(to_repr(value));
  return Value::string(escape_characters(
      to_repr(value), [](int32_t code) { return code < 0x80 ? "" : numeric_escape(code); }));
}

const Value& named_value(const Value& named, const Value& key) {
  if (!named.is(Kind::dict)) named.reject("a dict");
  const Value* value = named.find(key);
  if (value == nullptr) fail("the format has no value for '{:.40}'", key.text().view());
  return *value;
}

class PercentFormat {
 public:
  PercentFormat(const Value& pattern, const Value& values)
      : pattern_(pattern),
        values_(values),
        in_{pattern.text().view()},
        queue_(values.is(Kind::tuple) ? values.iterate() : Values{values}) {}

  Value run() {
    Text out;
    while (!in_.done()) {
      const size_t begin = in_.at;
      in_.take_until("%");
      out.append(pattern_.text(), begin, in_.at);
      if (in_.take("%") == '\0') break;
      out.append(in_.take("%") != '\0' ? pattern_.text().part(in_.at - 1, in_.at) : field());
    }
    // Python takes whatever has a subscript for a mapping, which need not be used.
    const bool is_mapping = values_.is(Kind::dict) || values_.is(Kind::list) || values_.is(Kind::range) ||
                            values_.is(Kind::undefined);
    if (used_ < queue_.size() && !is_mapping) fail("the format has too many values");
    return Value::string(std::move(out), pattern_.is_markup());
  }

 private:
  const Value& next_value() {
    if (used_ == queue_.size()) fail("the format has too few values");
    return queue_[used_++];
  }

  int64_t size() {
    const int64_t size = in_.take("*") != '\0' ? next_value().whole() : in_.take_number().value_or(0);
    constexpr auto too_long = static_cast<int64_t>(2 * max_text_bytes);
    return std::clamp(size, -too_long, too_long);
  }

  FieldStyle read_style() {
    std::string flags;
    while (const char flag = in_.take("-+ #0")) flags += flag;
    const auto has = [&](char flag) { return flags.find(flag) != std::string::npos; };
    const int64_t width = size();
    FieldStyle style{
        .align = has('-') || width < 0 ? '<' : '>', .alternate = has('#'), .width = std::abs(width)};
    if (has('+') || has(' ')) style.sign = has('+') ? '+' : ' ';
    if (in_.take(".") != '\0') style.precision = std::max<int64_t>(0, size());
    in_.take("hlL");
    style.type = in_.take("sracdiuoxXeEfFgG");
    if (style.type == '\0') fail("a '%' in the format has no known type");
    if (has('0') && style.align == '>' &&
        std::string_view("srac").find(style.type) == std::string_view::npos) {
      style.align = '=';
      style.fill = Text("0");
    }
    return style;
  }

  Text field() {
    if (in_.take("(") != '\0') {
      const size_t begin = in_.at;
      queue_ = {named_value(values_, Value::string(pattern_.text().part(begin, in_.close("()"))))};
      used_ = 0;
    }
    FieldStyle style = read_style();
    const Value& value = next_value();
    const auto is_type = [&](std::string_view types) {
      return types.find(style.type) != std::string_view::npos;
    };
    if (is_type("sra")) {
      const Value text = converted(value, style.type);
      return text_field((pattern_.is_markup() ? to_markup(text) : text).text(), style);
    }
    if (is_type("c") && value.is(Kind::string) && value.length() == 1) {
      style.precision = -1;
      return text_field(value.text(), style);
    }
    if (is_type("diu") && value.is(Kind::real)) return integer_field(to_whole(value.number()), style);
    return is_type("cdiuoxX") ? integer_field(value.whole(), style) : real_field(value.number(), style);
  }

  const Value& pattern_;
  const Value& values_;
  Scanner in_;
  Values queue_;
  size_t used_ = 0;
};

FieldStyle parse_specification(const Text& specification, bool for_number) {
  constexpr std::string_view alignments = "<>=^";
  FieldStyle style;
  Scanner in{specification.view(), character_at(specification.view(), 0).end};
  style.align = in.take(alignments);
  const bool has_fill = style.align != '\0';
  if (has_fill) {
    style.fill = specification.part(0, in.at - 1);
  } else {
    in.at = 0;
    style.align = in.take(alignments);
  }
  style.sign = in.take("+- ");
  style.no_negative_zero = in.take("z") != '\0';
  style.alternate = in.take("#") != '\0';
  if (!has_fill && in.take("0") != '\0') {
    style.fill = Text("0");
    if (style.align == '\0' && for_number) style.align = '=';
  }
  style.width = in.take_number().value_or(0);
  style.grouping = in.take(",_");
  const bool has_point = in.take(".") != '\0';
  if (has_point) style.precision = in.take_number().value_or(-1);
  style.type = in.take(for_number ? "bcdoxXneEfFgG%" : "s");
  const bool is_for_numbers =
      style.sign != '\0' || style.alternate || style.grouping != '\0' || style.align == '=';
  if (!in.done() || (has_point && style.precision < 0) || (is_for_numbers && !for_number))
    fail("the format '{:.40}' does not suit {}", specification.view(), for_number ? "a number" : "a string");
  return style;
}

// Python's format().
Value formatted(const Value& value, const Text& specification) {
  if (specification.empty()) return to_string(value);
  const FieldStyle style = parse_specification(specification, value.is_number());
  if (!value.is_number()) return Value::string(text_field(value.text(), style));
  const bool as_integer =
      style.type == '\0' || std::string_view("bcdoxXn").find(style.type) != std::string_view::npos;
  if (!value.is_whole() || !as_integer) return Value::string(real_field(value.number(), style));
  if (style.precision >= 0) fail("the format of an integer has no precision");
  return Value::string(integer_field(value.whole(), style));
}

struct BraceFormat {
  const Values& positional;
  const Value& named;
  bool escapes;
  size_t next_automatic = 0;
  bool numbered = false;

  Text expand(const Text& pattern, int depth) {
    Text out;
    for (Scanner in{pattern.view()}; !in.done();) {
      const size_t begin = in.at;
      in.take_until("{}");
      const size_t end = in.at;
      const char brace = in.take("{}");
      const bool doubled = brace != '\0' && in.take({&brace, 1}) != '\0';
      out.append(pattern, begin, end + (doubled ? 1 : 0));
      if (brace == '\0' || doubled) continue;
      if (brace == '}') fail("a '}}' in the format closes nothing");
      if (depth > 1) fail("the format is nested too deeply");
      out.append(field(pattern.part(end + 1, in.close("{}")), depth));
    }
    return out;
  }

  Value argument(std::string_view name) {
    const std::optional<int64_t> number = index_in(name);
    if (!name.empty() && !number) return named_value(named, Value::string(name));
    numbered |= number.has_value();
    const size_t index = number ? *number : next_automatic++;
    if (numbered && next_automatic > 0) fail("the format numbers only some of its fields");
    if (index >= positional.size()) fail("the format has too few values");
    return positional[index];
  }

  static std::optional<int64_t> index_in(std::string_view name) {
    Scanner digits{name};
    const std::optional<int64_t> index = digits.take_number();
    return digits.done() ? index : std::nullopt;
  }

  Text field(const Text& inside, int depth) {
    Scanner in{inside.view()};
    Value value = argument(in.take_until(".[!:"));
    while (const char access = in.take(".[")) {
      const std::string_view name = in.take_until(access == '.' ? ".[!:" : "]");
      if (name.empty() || (access == '[' && in.take("]") == '\0')) fail("a field of the format is malformed");
      const std::optional<int64_t> index = index_in(name);
      value = access == '.' ? attribute(value, Value::string(name))
                            : subscript(value, index ? Value::integer(*index) : Value::string(name));
    }
    if (in.take("!") != '\0') {
      const char conversion = in.take("sra");
      if (conversion == '\0') fail("a '!' in the format has no known conversion");
      value = converted(value, conversion);
    }
    if (in.take(":") == '\0' && !in.done()) fail("a field of the format is malformed");
    const Value text = formatted(value, expand(inside.part(in.at, inside.size()), depth + 1));
    return (escapes ? to_markup(text) : text).text();
  }
};

}  // namespace

Value format_with_percent(const Value& pattern, const Value& values) {
  return PercentFormat(pattern, values).run();
}

Value format_with_braces(const Value& pattern, const Values& positional, const Value& named) {
  BraceFormat format{positional, named, pattern.is_markup()};
  return Value::string(format.expand(pattern.text(), 0), pattern.is_markup());
}

}  // namespace ck::jinja
