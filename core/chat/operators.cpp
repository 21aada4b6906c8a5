#include "chat/operators.hpp"

#include <algorithm>

#include "chat/limits.hpp"
#include "chat/serialize.hpp"
#include "chat/strings.hpp"

namespace ck::jinja {

namespace {

int64_t calculate_integer(std::string_view symbol, int64_t a, int64_t b) {
  int64_t result = 0;
  bool overflow = false;
  if (symbol == "+") {
    overflow = __builtin_add_overflow(a, b, &result);
  } else if (symbol == "-") {
    overflow = __builtin_sub_overflow(a, b, &result);
  } else if (symbol == "*") {
    overflow = __builtin_mul_overflow(a, b, &result);
  } else if (b == 0) {
    fail("division by zero");
  } else if (b == -1) {
    overflow = symbol == "//" && __builtin_sub_overflow(0, a, &result);
  } else {
    const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);  // Python rounds down.
    result = symbol == "//" ? a / b - (rounded_up ? 1 : 0) : a % b + (rounded_up ? b : 0);
  }
  if (overflow) fail("integers of more than 64 bits are not supported");
  return result;
}

bool can_concatenate(const Value& value) {
  return value.is(Kind::string) || value.is(Kind::list) || value.is(Kind::tuple);
}

// Repeats `parts`, which are all of one kind.
Value concatenate(std::initializer_list<Value> parts, int64_t times = 1) {
  const Kind kind = parts.begin()->kind();
  if (std::ranges::none_of(parts, &Value::truthy)) times = 0;
  Text text;
  Values items;
  for (int64_t i = 0; i < times; ++i) {
    for (const Value& part : parts) {
      if (kind == Kind::string) {
        text.append(part.text());
      } else {
        for (const Value& item : part.items()) push(items, item);
      }
    }
  }
  return kind == Kind::string ? Value::string(std::move(text)) : Value::sequence(kind, std::move(items));
}

bool contains(const Value& container, const Value& item) {
  if (container.is(Kind::string))
    return search(container.text().view(), item.text().view()) != std::string::npos;
  if (container.is(Kind::dict)) return container.find(item) != nullptr;
  return std::ranges::any_of(container.iterate(), [&](const Value& other) { return equal(other, item); });
}

std::strong_ordering order(const Value& a, const Value& b) {
  if (a.is_number()) return a.number() <=> b.number();
  if (!a.is(Kind::string)) a.reject("an integer or a string");
  spend_on_bytes(std::min(a.text().size(), b.text().size()));
  return a.text().view() <=> b.text().view();
}

// Each name is between spaces.
std::string_view python_attributes(Kind kind) {
  switch (kind) {
    case Kind::boolean:
    case Kind::integer:
      return " as_integer_ratio bit_count bit_length conjugate denominator from_bytes imag is_integer"
             " numerator real to_bytes ";
    case Kind::string:
      return " capitalize casefold center count encode endswith expandtabs find format format_map index"
             " isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace"
             " istitle isupper join ljust lower lstrip maketrans partition removeprefix removesuffix replace"
             " rfind rindex rjust rpartition rsplit rstrip split splitlines startswith strip swapcase title"
             " translate upper zfill ";
    case Kind::list:
      return " copy count index ";
    case Kind::tuple:
      return " count index ";
    case Kind::range:
      return " count index start step stop ";
    case Kind::dict:
      return " clear copy fromkeys get items keys pop popitem setdefault update values ";
    default:
      return "";
  }
}

// Python would find a method or the like under such a name, so "undefined" would be a wrong answer.
void refuse_python_attribute(const Value& object, std::string_view name) {
  const bool opaque = object.is(Kind::view) || object.is(Kind::iterator) || object.kind() > Kind::loop;
  const std::string_view known = python_attributes(object.kind());
  if (opaque || name.starts_with("__") || search(known, fmt::format(" {:.40} ", name)) != std::string::npos) {
    fail("the attribute '{:.40}' of {} is not supported", name, object.type_name());
  }
}

Value element(const Value& object, int64_t index) {
  const int64_t length = object.length();
  if (index < -length || index >= length) {
    return Value::undefined(fmt::format("{} has no item {}", object.type_name(), index));
  }
  if (index < 0) index += length;
  if (object.is_indexed()) return object.items()[index];
  return slice(object, Value::integer(index), Value::integer(index + 1), {});
}

struct Indices {
  int64_t first;
  int64_t step;
  int64_t count;
};

Indices resolve_slice(int64_t length, const Value& start, const Value& stop, const Value& stride) {
  const int64_t step = stride.is(Kind::none) ? 1 : std::clamp(stride.number(), -length - 1, length + 1);
  if (step == 0) fail("the step of a slice cannot be zero");
  const int64_t low = step > 0 ? 0 : -1;
  const int64_t high = length + low;
  const auto bound = [&](const Value& value, int64_t fallback) {
    if (value.is(Kind::none)) return fallback;
    return std::clamp(value.number() < 0 ? value.number() + length : value.number(), low, high);
  };
  const int64_t first = bound(start, step > 0 ? low : high);
  const int64_t distance = bound(stop, step > 0 ? high : low) - first;
  return {first, step, std::max<int64_t>(0, (distance + step + (step > 0 ? -1 : 1)) / step)};
}

Text slice_text(const Text& text, const Value& start, const Value& stop, const Value& stride) {
  spend_on_bytes(text.size());
  const std::vector<uint32_t> offsets = character_offsets(text.view());
  const auto [first, step, count] = resolve_slice(std::ssize(offsets) - 1, start, stop, stride);
  if (step == 1) return text.part(offsets[first], offsets[first + count]);
  Text result;
  for (int64_t i = 0; i < count; ++i)
    result.append(text, offsets[first + i * step], offsets[first + i * step + 1]);
  return result;
}

}  // namespace

Value calculate(std::string_view symbol, const Value& a, const Value& b) {
  if (symbol == "~") return concatenate({to_string(a), to_string(b)});
  if (symbol == "/" || symbol == "**") fail("the operator '{}' is not supported", symbol);
  if (a.is_number() && b.is_number())
    return Value::integer(calculate_integer(symbol, a.number(), b.number()));
  if (symbol == "+" && can_concatenate(a) && a.kind() == b.kind()) return concatenate({a, b});
  if (symbol == "*" && can_concatenate(a) && b.is_number()) return concatenate({a}, b.number());
  if (symbol == "*" && can_concatenate(b) && a.is_number()) return concatenate({b}, a.number());
  a.require_defined();
  b.require_defined();
  fail("'{}' between {} and {} is not supported", symbol, a.type_name(), b.type_name());
}

bool compare(std::string_view symbol, const Value& a, const Value& b) {
  if (symbol == "==") return equal(a, b);
  if (symbol == "!=") return !equal(a, b);
  if (symbol == "in") return contains(b, a);
  if (symbol == "not in") return !contains(b, a);
  const std::strong_ordering ordering = order(a, b);
  if (std::is_eq(ordering)) return symbol.ends_with('=');
  return symbol.starts_with(std::is_lt(ordering) ? '<' : '>');
}

Value attribute(const Value& object, const Value& name) {
  // After a dot, a method comes before a key of the same name.
  if (object.is(Kind::dict)) refuse_python_attribute(object, name.text().view());
  return subscript(object, name);
}

Value subscript(const Value& object, const Value& key) {
  object.require_defined();
  if (key.is_number() && (object.is_indexed() || object.is(Kind::string)))
    return element(object, key.number());
  if (!key.is(Kind::string)) return Value::undefined(fmt::format("{} has no such item", object.type_name()));
  const std::string_view name = key.text().view();
  if (object.is(Kind::loop)) return object.loop_state().attribute(name);
  if (object.is(Kind::dict) || object.is(Kind::name_space)) {
    if (const Value* item = object.find(key)) return *item;
  }
  refuse_python_attribute(object, name);
  return Value::undefined(fmt::format("{} has no attribute '{:.40}'", object.type_name(), name));
}

Value slice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  if (object.is(Kind::string)) return Value::string(slice_text(object.text(), start, stop, step));
  if (!object.is_indexed()) object.reject("a string or a list");
  const Indices indices = resolve_slice(object.length(), start, stop, step);
  Values items;
  for (int64_t i = 0; i < indices.count; ++i) push(items, object.items()[indices.first + i * indices.step]);
  return Value::sequence(object.kind(), std::move(items));
}

}  // namespace ck::jinja
