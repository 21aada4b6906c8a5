#include <algorithm>
#include <numeric>

#include "chat/attributes.hpp"
#include "chat/builtins.hpp"
#include "chat/limits.hpp"
#include "chat/numbers.hpp"
#include "chat/objects.hpp"
#include "chat/operators.hpp"
#include "chat/serialize.hpp"
#include "chat/strings.hpp"
#include "chat/unicode.hpp"

namespace ck::jinja {

namespace {

// The `attribute` argument of a filter: none, an index, or a path such as "calls.0.name".
class AttributePath {
 public:
  explicit AttributePath(const Value& path, Value fallback = {}) : fallback_(std::move(fallback)) {
    if (!path.is(Kind::string)) {
      if (!path.is(Kind::none)) keys_.push_back(path);
      return;
    }
    keys_ = split(path.text(), Value::string("."), -1);
    for (Value& key : keys_) {
      const std::string_view name = key.text().view();
      if (!name.empty() && name.find_first_not_of("0123456789") == std::string_view::npos)
        key = Value::integer(parse_integer(name, 10).value());
    }
  }

  Value of(Value item) const {
    spend(keys_.size());
    for (const Value& key : keys_) {
      item = subscript(item, key);
      if (item.is(Kind::undefined) && !fallback_.is(Kind::none)) item = fallback_;
    }
    return item;
  }

  /// What an item is compared by.
  Value key_of(const Value& item, const Value& case_sensitive) const {
    Value key = of(item);
    if (case_sensitive.truthy() || !key.is(Kind::string)) return key;
    return Value::string(change_case(key.text(), Case::lower));
  }

  Values keys_of(Values items, const Value& case_sensitive) const {
    for (Value& item : items) item = key_of(item, case_sensitive);
    return items;
  }

 private:
  Values keys_;
  Value fallback_;
};

Value take_first(Arguments& arguments) {
  if (arguments.positional.empty()) fail("an argument is missing");
  Value first = arguments.positional.front();
  arguments.positional.erase(arguments.positional.begin());
  return first;
}

// Reads `source` only as far as its own items are asked for, and leaves out those for which `change` gives
// nothing. Anything false, such as `tools` when it is none, counts as empty.
Value transformed(const Value& source, std::function<std::optional<Value>(const Value&)> change) {
  return make_iterator(
      [source, change = std::move(change), read = Reader()]() mutable -> std::optional<Value> {
        if (!source.truthy()) return std::nullopt;
        if (!read) read = source.reader();
        while (const std::optional<Value> item = read()) {
          if (std::optional<Value> result = change(*item)) return result;
        }
        return std::nullopt;
      });
}

template <bool by_attribute, bool wanted>
Value select_filter(const Value& value, const Arguments& arguments) {
  Arguments rest = arguments;
  const AttributePath path(by_attribute ? take_first(rest) : Value());
  const std::optional<Value> test = rest.positional.empty() ? std::nullopt : std::optional(take_first(rest));
  return transformed(value, [path, test, rest](const Value& item) {
    const Value tested = path.of(item);
    const bool passes = test ? apply_test(test->text().view(), tested, rest) : tested.truthy();
    return passes == wanted ? std::optional(item) : std::nullopt;
  });
}

Value map_filter(const Value& value, const Arguments& arguments) {
  if (arguments.positional.empty()) {
    const auto [name, fallback] = arguments.bind({{"attribute"}, {"default", Value()}});
    return transformed(value,
                       [path = AttributePath(name, fallback)](const Value& item) { return path.of(item); });
  }
  Arguments rest = arguments;
  const Value filter = take_first(rest);
  return transformed(value, [filter, rest](const Value& item) {
    spend(rest.positional.size() + rest.named.size());
    return apply_filter(filter.text().view(), item, rest);
  });
}

Value unique_filter(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, name] = arguments.bind({{"case_sensitive", Value()}, {"attribute", Value()}});
  if (!value.is_iterable()) value.reject("something to iterate over");
  return transformed(value, [path = AttributePath(name), exact = case_sensitive,
                             seen = Value::dict({}, {})](const Value& item) {
    const int64_t known = seen.length();
    seen.insert(path.key_of(item, exact), {});
    return seen.length() > known ? std::optional(item) : std::nullopt;
  });
}

Value join_filter(const Value& value, const Arguments& arguments) {
  const auto [separator, name] = arguments.bind({{"d", Value::string("")}, {"attribute", Value()}});
  const AttributePath path(name);
  Values items = value.iterate();
  for (Value& item : items) item = to_string(path.of(item));
  return Value::string(join(items, to_string(separator).text()));
}

Values sorted_by(const Values& keys, const Values& items, bool descending) {
  std::vector<size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, [&](size_t a, size_t b) { return compare(descending ? ">" : "<", keys[a], keys[b]); });
  Values result;
  for (const size_t i : order) push(result, items[i]);
  return result;
}

Value sort_filter(const Value& value, const Arguments& arguments) {
  const auto [descending, case_sensitive, names] =
      arguments.bind({{"reverse", Value()}, {"case_sensitive", Value()}, {"attribute", Value()}});
  std::vector<AttributePath> paths;
  for (const Value& name :
       names.is(Kind::string) ? split(names.text(), Value::string(","), -1) : Values{names})
    paths.emplace_back(name);
  const Values items = value.iterate();
  Values keys;
  for (const Value& item : items) {
    Values parts;
    for (const AttributePath& path : paths) push(parts, path.key_of(item, case_sensitive));
    push(keys, Value::list(std::move(parts)));
  }
  return Value::list(sorted_by(keys, items, descending.truthy()));
}

Value dictsort_filter(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, by, descending] =
      arguments.bind({{"case_sensitive", Value()}, {"by", Value::string("key")}, {"reverse", Value()}});
  const std::string_view part = by.text().view();
  if (part != "key" && part != "value") fail("a dict is sorted by 'key' or by 'value'");
  const Values pairs = key_value_pairs(value);
  const AttributePath path(Value::integer(part == "key" ? 0 : 1));
  return Value::list(sorted_by(path.keys_of(pairs, case_sensitive), pairs, descending.truthy()));
}

Value groupby_filter(const Value& value, const Arguments& arguments) {
  const auto [name, fallback, case_sensitive] =
      arguments.bind({{"attribute"}, {"default", Value()}, {"case_sensitive", Value()}});
  const AttributePath path(name, fallback);
  Values items = value.iterate();
  items = sorted_by(path.keys_of(items, case_sensitive), items, false);
  const Values keys = path.keys_of(items, case_sensitive);
  const Values labels{Value::string("grouper"), Value::string("list")};
  Values groups;
  for (int64_t begin = 0, end = 1; begin < std::ssize(items); begin = end++) {
    while (end < std::ssize(items) && equal(keys[begin], keys[end])) ++end;
    const Value members = Value::list({items.begin() + begin, items.begin() + end});
    push(groups, Value::sequence(Kind::tuple, {path.of(items[begin]), members}, labels));
  }
  return Value::list(std::move(groups));
}

Value no_item() { return Value::undefined("the sequence is empty"); }

template <bool largest>
Value extreme_filter(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, name] = arguments.bind({{"case_sensitive", Value()}, {"attribute", Value()}});
  const Values items = value.iterate();
  const Values keys = AttributePath(name).keys_of(items, case_sensitive);
  size_t best = 0;
  for (size_t i = 1; i < keys.size(); ++i) {
    if (compare(largest ? ">" : "<", keys[i], keys[best])) best = i;
  }
  return items.empty() ? no_item() : items[best];
}

Value sum_filter(const Value& value, const Arguments& arguments) {
  auto [name, total] = arguments.bind({{"attribute", Value()}, {"start", Value::integer(0)}});
  if (total.is(Kind::string)) fail("strings cannot be summed");
  const AttributePath path(name);
  for (const Value& item : value.iterate()) total = calculate("+", total, path.of(item));
  return total;
}

Value batch_filter(const Value& value, const Arguments& arguments) {
  const auto [count, filler] = arguments.bind({{"linecount"}, {"fill_with", Value()}});
  return make_deferred([value, size = count, fill = filler] {
    Values batches;
    Values batch;
    for (const Value& item : value.iterate()) {
      if (equal(Value::integer(std::ssize(batch)), size))
        push(batches, Value::list(std::exchange(batch, {})));
      push(batch, item);
    }
    if (batch.empty()) return batches;
    while (!fill.is(Kind::none) && std::ssize(batch) < size.whole()) push(batch, fill);
    push(batches, Value::list(std::move(batch)));
    return batches;
  });
}

Value slice_filter(const Value& value, const Arguments& arguments) {
  const auto [slices, filler] = arguments.bind({{"slices"}, {"fill_with", Value()}});
  return make_deferred([value, count = slices.whole(), fill = filler] {
    if (count == 0) fail("division by zero");
    const Values items = value.iterate();
    Values columns;
    auto next = items.begin();
    for (int64_t i = 0; i < count; ++i) {
      const bool is_longer = i < std::ssize(items) % count;
      Values column(next, next + std::ssize(items) / count + (is_longer ? 1 : 0));
      next += std::ssize(column);
      if (!is_longer && !fill.is(Kind::none)) push(column, fill);
      push(columns, Value::list(std::move(column)));
    }
    return columns;
  });
}

Value reversed_items(const Value& value) {
  if (value.is(Kind::string)) return slice(value, {}, {}, Value::integer(-1));
  Values items = value.iterate();
  std::ranges::reverse(items);
  const Value list = Value::list(std::move(items));
  return value.is(Kind::iterator) ? list : make_iterator(list.reader());
}

Value first_item(const Value& value) { return value.reader()().value_or(no_item()); }

Value last_item(const Value& value) {
  if (value.is_indexed() || value.is(Kind::string)) return subscript(value, Value::integer(-1));
  if (value.is(Kind::iterator)) value.reject("a list");
  return first_item(reversed_items(value));
}

// Any item will do, and a chat must render the same each time, so the work done so far chooses.
Value random_item(const Value& value) {
  const auto length = static_cast<size_t>(value.length());
  return length == 0 ? no_item()
                     : subscript(value, Value::integer(static_cast<int64_t>(steps_taken % length)));
}

Value pairs_of(const Value& value) {
  return make_deferred([value] { return value.is(Kind::undefined) ? Values{} : key_value_pairs(value); });
}

Value length_of(const Value& value) { return Value::integer(value.length()); }
Value list_of(const Value& value) { return Value::list(value.iterate()); }

}  // namespace

const Builtins& sequence_filters() {
  static const Builtins table{
      {"batch", batch_filter},
      {"count", without_arguments<length_of>},
      {"dictsort", dictsort_filter},
      {"first", without_arguments<first_item>},
      {"groupby", groupby_filter},
      {"items", without_arguments<pairs_of>},
      {"join", join_filter},
      {"last", without_arguments<last_item>},
      {"length", without_arguments<length_of>},
      {"list", without_arguments<list_of>},
      {"map", map_filter},
      {"max", extreme_filter<true>},
      {"min", extreme_filter<false>},
      {"random", without_arguments<random_item>},
      {"reject", select_filter<false, false>},
      {"rejectattr", select_filter<true, false>},
      {"reverse", without_arguments<reversed_items>},
      {"select", select_filter<false, true>},
      {"selectattr", select_filter<true, true>},
      {"slice", slice_filter},
      {"sort", sort_filter},
      {"sum", sum_filter},
      {"unique", unique_filter},
  };
  return table;
}

}  // namespace ck::jinja
