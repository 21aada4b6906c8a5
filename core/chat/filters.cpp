// Filters and tests.
#include <algorithm>
#include <charconv>

#include "chat/builtins.hpp"
#include "chat/limits.hpp"
#include "chat/operators.hpp"
#include "chat/serialize.hpp"
#include "chat/strings.hpp"

namespace ck::jinja {

namespace {

// The `attribute` argument of a filter: an index, or a path such as "calls.0.name".
Value follow(Value item, const Value& path, const Value& fallback = {}) {
  if (path.is(Kind::none)) return item;
  for (Value key : path.is(Kind::string) ? split(path.text(), Value::string("."), -1) : Values{path}) {
    if (key.is(Kind::string)) {
      const std::string_view name = key.text().view();
      uint32_t index = 0;
      const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), index);
      if (error == std::errc() && end == name.data() + name.size()) key = Value::integer(index);
    }
    item = subscript(item, key);
    if (item.is(Kind::undefined) && !fallback.is(Kind::none)) item = fallback;
  }
  return item;
}

Value take_first(Arguments& arguments) {
  if (arguments.positional.empty()) fail("an argument is missing");
  Value first = arguments.positional.front();
  arguments.positional.erase(arguments.positional.begin());
  return first;
}

// Jinja's select and map take anything false, such as `tools` when it is none, as empty.
Values items_or_nothing(const Value& value) { return value.truthy() ? value.iterate() : Values{}; }

Value select(const Value& value, Arguments arguments, bool by_attribute, bool wanted) {
  const Value path = by_attribute ? take_first(arguments) : Value();
  const bool by_truth = arguments.positional.empty();
  const Value test = by_truth ? Value() : take_first(arguments);
  Values kept;
  for (const Value& item : items_or_nothing(value)) {
    const Value tested = follow(item, path);
    if ((by_truth ? tested.truthy() : apply_test(test.text().view(), tested, arguments)) == wanted)
      push(kept, item);
  }
  return Value::sequence(Kind::iterator, std::move(kept));
}

Value map(const Value& value, Arguments arguments) {
  Values items = items_or_nothing(value);
  if (arguments.positional.empty()) {
    const auto [path, fallback] = arguments.bind({{"attribute"}, {"default", Value()}});
    for (Value& item : items) item = follow(item, path, fallback);
  } else {
    const Value filter = take_first(arguments);
    if (filter.text().view() == "map")
      fail("mapping 'map' is not supported");  // It could recurse without bound.
    for (Value& item : items) {
      spend(1 + arguments.positional.size() + arguments.named.size());
      item = apply_filter(filter.text().view(), item, arguments);
    }
  }
  return Value::sequence(Kind::iterator, std::move(items));
}

Value join_filter(const Value& value, const Arguments& arguments) {
  const auto [separator, path] = arguments.bind({{"d", Value::string("")}, {"attribute", Value()}});
  Values items = value.iterate();
  for (Value& item : items) item = to_string(follow(item, path));
  return Value::string(join(items, to_string(separator).text()));
}

Value replace_filter(const Value& value, const Arguments& arguments) {
  const auto [from, to, limit] = arguments.bind({{"old"}, {"new"}, {"count", Value()}});
  return Value::string(replace(to_string(value).text(), to_string(from).text(), to_string(to).text(),
                               limit.is(Kind::none) ? -1 : limit.number()));
}

Value default_filter(const Value& value, const Arguments& arguments) {
  const auto [fallback, if_false] =
      arguments.bind({{"default_value", Value::string("")}, {"boolean", Value::boolean(false)}});
  return value.is(Kind::undefined) || (if_false.truthy() && !value.truthy()) ? fallback : value;
}

// The parameters are those of the filter that `transformers` puts in place of Jinja's.
Value json_filter(const Value& value, const Arguments& arguments) {
  const auto [ascii_only, indent, separators, sort_keys] = arguments.bind(
      {{"ensure_ascii", Value()}, {"indent", Value()}, {"separators", Value()}, {"sort_keys", Value()}});
  JsonStyle style{.ascii_only = ascii_only.truthy(), .sort_keys = sort_keys.truthy()};
  if (!indent.is(Kind::none)) {
    style.indent.emplace().append(
        (indent.is_number() ? calculate("*", Value::string(" "), indent) : indent).text());
    style.item_separator = Text(",");
  }
  if (!separators.is(Kind::none)) {
    const Values pair = separators.iterate();
    if (pair.size() != 2) fail("expected 2 separators, found {}", pair.size());
    spend_on_bytes(pair[0].text().size() + pair[1].text().size());
    style.item_separator = pair[0].text();
    style.key_separator = pair[1].text();
  }
  return Value::string(to_json(value, style));
}

Value reverse(const Value& value) {
  if (value.is(Kind::string)) return slice(value, {}, {}, Value::integer(-1));
  Values items = value.iterate();
  std::ranges::reverse(items);
  return Value::sequence(value.is(Kind::iterator) ? Kind::list : Kind::iterator, std::move(items));
}

Value outermost(const Value& value, Ends end) {
  if (value.is_indexed() || value.is(Kind::string))
    return subscript(value, Value::integer(end == Ends::left ? 0 : -1));
  if (value.is(Kind::iterator) && end == Ends::right) value.reject("a list");
  const Values items = value.iterate();
  if (items.empty()) return Value::undefined("the sequence is empty");
  return end == Ends::left ? items.front() : items.back();
}

std::optional<Value> apply_plain_filter(std::string_view name, const Value& value) {
  if (name == "length" || name == "count") return Value::integer(value.length());
  if (name == "string") return to_string(value);
  if (name == "list") return Value::sequence(Kind::list, value.iterate());
  if (name == "first") return outermost(value, Ends::left);
  if (name == "last") return outermost(value, Ends::right);
  if (name == "reverse") return reverse(value);
  if (name == "items")
    return Value::sequence(Kind::iterator, value.is(Kind::undefined) ? Values{} : key_value_pairs(value));
  return std::nullopt;
}

std::optional<bool> apply_plain_test(std::string_view name, const Value& value) {
  const bool text_or_undefined = value.is(Kind::string) || value.is(Kind::undefined);
  if (name == "defined") return !value.is(Kind::undefined);
  if (name == "undefined") return value.is(Kind::undefined);
  if (name == "none") return value.is(Kind::none);
  if (name == "boolean") return value.is(Kind::boolean);
  if (name == "true") return value.is(Kind::boolean) && value.truthy();
  if (name == "false") return value.is(Kind::boolean) && !value.truthy();
  if (name == "integer") return value.is(Kind::integer);
  if (name == "number") return value.is_number();
  if (name == "string") return value.is(Kind::string);
  if (name == "mapping") return value.is(Kind::dict);
  if (name == "sequence") return text_or_undefined || value.is_indexed() || value.is(Kind::dict);
  if (name == "iterable") return text_or_undefined || value.has_items() || value.is(Kind::loop);
  if (name == "odd") return value.number() % 2 != 0;
  if (name == "even") return value.number() % 2 == 0;
  return std::nullopt;
}

struct Comparison {
  std::string_view test;
  std::string_view symbol;
};

constexpr auto comparisons = std::to_array<Comparison>({{"eq", "=="},
                                                        {"equalto", "=="},
                                                        {"ne", "!="},
                                                        {"lt", "<"},
                                                        {"lessthan", "<"},
                                                        {"le", "<="},
                                                        {"gt", ">"},
                                                        {"greaterthan", ">"},
                                                        {"ge", ">="},
                                                        {"in", "in"}});

}  // namespace

Value apply_filter(std::string_view name, const Value& value, const Arguments& arguments) {
  if (name == "trim") return call_method(to_string(value), "strip", arguments);
  if (name == "lower" || name == "upper" || name == "capitalize")
    return call_method(to_string(value), name, arguments);
  if (name == "default" || name == "d") return default_filter(value, arguments);
  if (name == "tojson") return json_filter(value, arguments);
  if (name == "join") return join_filter(value, arguments);
  if (name == "replace") return replace_filter(value, arguments);
  if (name == "map") return map(value, arguments);
  if (name == "select" || name == "selectattr" || name == "reject" || name == "rejectattr") {
    return select(value, arguments, name.ends_with("attr"), name.starts_with("select"));
  }
  std::optional<Value> result = apply_plain_filter(name, value);
  if (!result) fail("the filter '{:.40}' is not supported", name);
  arguments.expect_none();
  return *std::move(result);
}

bool apply_test(std::string_view name, const Value& value, const Arguments& arguments) {
  if (const std::optional<bool> result = apply_plain_test(name, value)) {
    arguments.expect_none();
    return *result;
  }
  for (const auto& [test, symbol] : comparisons) {
    if (name == test || name == symbol) return compare(symbol, value, arguments.bind({{"other"}})[0]);
  }
  fail("the test '{:.40}' is not supported", name);
}

}  // namespace ck::jinja
