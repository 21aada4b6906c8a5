#include "chat/attributes.hpp"

#include <algorithm>

#include "chat/builtins.hpp"
#include "chat/limits.hpp"
#include "chat/numbers.hpp"
#include "chat/objects.hpp"

namespace ck::jinja {

namespace {

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

// The sandbox hides these.
bool changes_in_place(const Value& object, std::string_view name) {
  if (object.is(Kind::dict)) return is_one_of(name, {"clear", "pop", "popitem", "setdefault", "update"});
  return object.is(Kind::list) &&
         is_one_of(name, {"append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort"});
}

std::optional<Value> number_attribute(const Value& number, std::string_view name) {
  if (name == "real") return number.is_whole() ? Value::integer(number.whole()) : number;
  if (name == "imag") return number.is_whole() ? Value::integer(0) : Value::real(0);
  if (name == "numerator" && number.is_whole()) return Value::integer(number.whole());
  if (name == "denominator" && number.is_whole()) return Value::integer(1);
  return std::nullopt;
}

std::optional<Value> labelled_part(const Value& sequence, const Value& name) {
  const Values& labels = sequence.keys();
  constexpr std::string_view bounds[] = {"start", "stop", "step"};
  for (size_t i = 0; i < labels.size(); ++i) {
    if (sequence.is(Kind::range) && name.text().view() == bounds[i]) return labels[i];
    if (sequence.is(Kind::tuple) && equal(name, labels[i])) return sequence.items()[i];
  }
  return std::nullopt;
}

Value no_attribute(const Value& object, const Value& name) {
  return Value::undefined(
      fmt::format("{} has no attribute '{:.40}'", object.type_name(), name.text().view()));
}

// Where Python would raise TypeError, Jinja finds nothing.
bool is_hashable(const Value& key) {
  spend(1);
  if (key.is(Kind::tuple)) return std::ranges::all_of(key.items(), is_hashable);
  return !key.has_items() || key.is(Kind::range);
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
  int64_t stop;
};

Indices resolve_slice(int64_t length, const Value& start, const Value& stop, const Value& stride) {
  const int64_t step = stride.is(Kind::none) ? 1 : std::clamp(stride.whole(), -length - 1, length + 1);
  if (step == 0) fail("the step of a slice cannot be zero");
  const int64_t low = step > 0 ? 0 : -1;
  const int64_t high = length + low;
  const auto bound = [&](const Value& value, int64_t fallback) {
    if (value.is(Kind::none)) return fallback;
    return std::clamp(value.whole() < 0 ? value.whole() + length : value.whole(), low, high);
  };
  const int64_t first = bound(start, step > 0 ? low : high);
  const int64_t distance = bound(stop, step > 0 ? high : low) - first;
  return {first, step, std::max<int64_t>(0, (distance + step + (step > 0 ? -1 : 1)) / step),
          first + distance};
}

Text slice_text(const Text& text, const Value& start, const Value& stop, const Value& stride) {
  spend_on_bytes(text.size());
  const std::vector<uint32_t> offsets = character_offsets(text.view());
  const auto [first, step, count, last] = resolve_slice(std::ssize(offsets) - 1, start, stop, stride);
  if (step == 1) return text.part(offsets[first], offsets[first + count]);
  Text result;
  for (int64_t i = 0; i < count; ++i)
    result.append(text, offsets[first + i * step], offsets[first + i * step + 1]);
  return result;
}

Value slice_range(const Value& range, const Indices& indices) {
  const auto scaled = [&](int64_t index) {
    return calculate_numbers("*", Value::integer(index), range.keys()[2]);
  };
  const auto at = [&](int64_t index) {
    return calculate_numbers("+", range.keys()[0], scaled(index)).whole();
  };
  return make_range(at(indices.first), at(indices.stop), scaled(indices.step).whole());
}

}  // namespace

std::optional<Value> own_attribute(const Value& object, const Value& name) {
  object.require_defined();
  if (object.is_object()) return object.object().attribute(name);
  const std::string_view word = name.text().view();
  if (find_method(object, word) != nullptr)
    return make_function(
        [object, name](const Arguments& arguments) { return call_method(object, name, arguments); });
  if (changes_in_place(object, word))
    return Value::undefined(fmt::format("a template cannot change {} with '{}'", object.type_name(), word));
  if (object.is_number()) return number_attribute(object, word);
  return object.is_indexed() ? labelled_part(object, name) : std::nullopt;
}

Value attribute(const Value& object, const Value& name) {
  if (std::optional<Value> own = own_attribute(object, name)) return *std::move(own);
  const Value* item = object.is(Kind::dict) ? object.find(name) : nullptr;
  return item != nullptr ? *item : no_attribute(object, name);
}

Value subscript(const Value& object, const Value& key) {
  object.require_defined();
  if (key.is_whole() && (object.is_indexed() || object.is(Kind::string))) return element(object, key.whole());
  if (object.is(Kind::dict) && is_hashable(key)) {
    if (const Value* item = object.find(key)) return *item;
  }
  if (!key.is(Kind::string)) return Value::undefined(fmt::format("{} has no such item", object.type_name()));
  std::optional<Value> own = own_attribute(object, key);
  return own ? *std::move(own) : no_attribute(object, key);
}

Value slice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  if (object.is(Kind::string))
    return Value::string(slice_text(object.text(), start, stop, step), object.is_markup());
  if (!object.is_indexed()) object.reject("a string or a list");
  const Indices indices = resolve_slice(object.length(), start, stop, step);
  if (object.is(Kind::range)) return slice_range(object, indices);
  Values items;
  for (int64_t i = 0; i < indices.count; ++i) push(items, object.items()[indices.first + i * indices.step]);
  return Value::sequence(object.kind(), std::move(items));
}

}  // namespace ck::jinja
