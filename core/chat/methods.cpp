// Calls, and the methods of everything but strings.
#include <algorithm>
#include <bit>
#include <cmath>

#include "chat/attributes.hpp"
#include "chat/builtins.hpp"
#include "chat/limits.hpp"
#include "chat/objects.hpp"

namespace ck::jinja {

namespace {

Value view_of(std::string_view type, Values items) {
  spend(items.size());
  return Value::sequence(Kind::view, std::move(items), {Value::string(type)});
}

Value dict_items(const Value& dict) { return view_of("dict_items", key_value_pairs(dict)); }
Value dict_keys(const Value& dict) { return view_of("dict_keys", dict.keys()); }
Value dict_values(const Value& dict) { return view_of("dict_values", dict.items()); }
Value dict_copy(const Value& dict) { return Value::dict(dict.keys(), dict.items()); }
Value list_copy(const Value& list) { return Value::list(list.iterate()); }

Value dict_get(const Value& dict, const Arguments& arguments) {
  const auto [key, fallback] = arguments.bind({{"key"}, {"default", Value()}});
  const Value* item = dict.find(key);
  return item != nullptr ? *item : fallback;
}

Value from_keys_method(const Value& /*dict*/, const Arguments& arguments) {
  return dict_from_keys(arguments);
}

Value count_items(const Value& sequence, const Arguments& arguments) {
  const Value wanted = arguments.bind({{"value"}})[0];
  return Value::integer(
      std::ranges::count_if(sequence.items(), [&](const Value& item) { return equal(item, wanted); }));
}

Value index_of_item(const Value& sequence, const Arguments& arguments) {
  const int64_t length = sequence.length();
  const auto [wanted, start, stop] =
      arguments.bind({{"value"}, {"start", Value::integer(0)}, {"stop", Value::integer(length)}});
  const auto place = [&](int64_t index) {
    return std::clamp<int64_t>(index < 0 ? index + length : index, 0, length);
  };
  for (int64_t i = place(start.whole()); i < place(stop.whole()); ++i) {
    if (equal(sequence.items()[i], wanted)) return Value::integer(i);
  }
  fail("the item is not in {}", sequence.type_name());
}

uint64_t magnitude_of(const Value& number) {
  const auto bits = static_cast<uint64_t>(number.whole());
  return number.whole() < 0 ? 0 - bits : bits;
}

Value bit_length(const Value& number) { return Value::integer(64 - std::countl_zero(magnitude_of(number))); }
Value bit_count(const Value& number) { return Value::integer(std::popcount(magnitude_of(number))); }

Value has_no_fraction(const Value& number) {
  return Value::boolean(std::isfinite(number.number()) && std::trunc(number.number()) == number.number());
}

const Builtins& methods_of(Kind kind) {
  static const Builtins of_dicts{{"copy", without_arguments<dict_copy>},
                                 {"fromkeys", from_keys_method},
                                 {"get", dict_get},
                                 {"items", without_arguments<dict_items>},
                                 {"keys", without_arguments<dict_keys>},
                                 {"values", without_arguments<dict_values>}};
  static const Builtins of_lists{
      {"copy", without_arguments<list_copy>}, {"count", count_items}, {"index", index_of_item}};
  static const Builtins of_tuples{{"count", count_items}, {"index", index_of_item}};
  static const Builtins of_integers{{"bit_count", without_arguments<bit_count>},
                                    {"bit_length", without_arguments<bit_length>}};
  static const Builtins of_reals{{"is_integer", without_arguments<has_no_fraction>}};
  static const Builtins of_others;
  switch (kind) {
    case Kind::string:
      return string_methods();
    case Kind::dict:
      return of_dicts;
    case Kind::list:
      return of_lists;
    case Kind::tuple:
    case Kind::range:
      return of_tuples;
    case Kind::boolean:
    case Kind::integer:
      return of_integers;
    case Kind::real:
      return of_reals;
    default:
      return of_others;
  }
}

}  // namespace

Builtin find_method(const Value& object, std::string_view name) {
  const Builtins& methods = methods_of(object.kind());
  const auto found = methods.find(name);
  return found != methods.end() ? found->second : nullptr;
}

Value call_method(const Value& object, const Value& name, const Arguments& arguments) {
  const Builtin method = find_method(object, name.text().view());
  return method != nullptr ? method(object, arguments) : call(attribute(object, name), arguments);
}

Value call(const Value& callee, const Arguments& arguments) {
  if (!callee.is_object()) callee.reject("a macro or a function");
  return callee.object().call(arguments);
}

Values key_value_pairs(const Value& dict) {
  if (!dict.is(Kind::dict)) dict.reject("a dict");
  Values pairs;
  for (size_t i = 0; i < dict.keys().size(); ++i)
    push(pairs, Value::tuple({dict.keys()[i], dict.items()[i]}));
  return pairs;
}

Value dict_from_keys(const Arguments& arguments) {
  const auto [source, item] = arguments.bind({{"iterable"}, {"value", Value()}});
  const Values keys = source.iterate();
  return Value::dict(keys, Values(keys.size(), item));
}

}  // namespace ck::jinja
