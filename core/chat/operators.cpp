#include "chat/operators.hpp"

#include <algorithm>

#include "chat/format.hpp"
#include "chat/limits.hpp"
#include "chat/numbers.hpp"
#include "chat/serialize.hpp"
#include "chat/strings.hpp"

namespace ck::jinja {

namespace {

bool can_concatenate(const Value& value) {
  return value.is(Kind::string) || value.is(Kind::list) || value.is(Kind::tuple);
}

Value concatenate(const Value& a, const Value& b) {
  if (a.is(Kind::string)) {
    const bool markup = a.is_markup() || b.is_markup();
    return Value::string(join(markup ? Values{to_markup(a), to_markup(b)} : Values{a, b}, {}), markup);
  }
  Values items = a.iterate();
  for (const Value& item : b.items()) push(items, item);
  return Value::sequence(a.kind(), std::move(items));
}

Value multiply(const Value& sequence, int64_t times) {
  if (sequence.is(Kind::string)) return Value::string(repeat(sequence.text(), times), sequence.is_markup());
  Values items;
  for (int64_t i = 0; i < times && sequence.truthy(); ++i) {
    for (const Value& item : sequence.items()) push(items, item);
  }
  return Value::sequence(sequence.kind(), std::move(items));
}

bool has_member(const Value& container, const Value& item) {
  if (container.is(Kind::string))
    return search(container.text().view(), item.text().view()) != std::string::npos;
  if (container.is(Kind::dict)) return container.find(item) != nullptr;
  const Reader read = container.reader();
  while (const std::optional<Value> other = read()) {
    if (equal(*other, item)) return true;
  }
  return false;
}

std::partial_ordering order_of(const Value& a, const Value& b) {
  spend(1);
  if (a.is_number() && b.is_number()) return order_of_numbers(a, b);
  if (a.kind() != b.kind() || !can_concatenate(a)) {
    a.require_defined();
    b.require_defined();
    fail("there is no order between {} and {}", a.type_name(), b.type_name());
  }
  if (a.is(Kind::string)) {
    spend(std::min(a.text().size(), b.text().size()) / bytes_per_step);
    return a.text().view() <=> b.text().view();
  }
  const auto [left, right] = std::ranges::mismatch(a.items(), b.items(), equal);
  if (left == a.items().end() || right == b.items().end()) return a.length() <=> b.length();
  return order_of(*left, *right);
}

}  // namespace

Value calculate(std::string_view symbol, const Value& a, const Value& b) {
  if (symbol == "~") return Value::string(join({to_string(a), to_string(b)}, {}));
  if (a.is_number() && b.is_number()) return calculate_numbers(symbol, a, b);
  if (symbol == "+" && can_concatenate(a) && a.kind() == b.kind()) return concatenate(a, b);
  if (symbol == "*" && can_concatenate(a) && b.is_whole()) return multiply(a, b.whole());
  if (symbol == "*" && can_concatenate(b) && a.is_whole()) return multiply(b, a.whole());
  if (symbol == "%" && a.is(Kind::string)) return format_with_percent(a, b);
  a.require_defined();
  b.require_defined();
  fail("'{}' between {} and {} is not supported", symbol, a.type_name(), b.type_name());
}

bool compare(std::string_view symbol, const Value& a, const Value& b) {
  if (symbol == "==") return equal(a, b);
  if (symbol == "!=") return !equal(a, b);
  if (symbol == "in") return has_member(b, a);
  if (symbol == "not in") return !has_member(b, a);
  const std::partial_ordering ordering = order_of(a, b);
  if (std::is_eq(ordering)) return symbol.ends_with('=');
  return symbol.starts_with('<') ? std::is_lt(ordering) : std::is_gt(ordering);
}

}  // namespace ck::jinja
