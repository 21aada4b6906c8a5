#include "chat/value.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "chat/limits.hpp"
#include "chat/numbers.hpp"
#include "chat/objects.hpp"

namespace ck::jinja {

struct Value::Collection {
  Values keys;
  Values items;
  /// A dict's places by the hashes of their keys.
  std::multimap<size_t, size_t> places;
  int depth = 1;
};

namespace {

// Views of keys and of items compare as sets.
bool equal_views(const Value& a, const Value& b) {
  const auto is_set = [](const Value& view) { return view.keys()[0].text().view() != "dict_values"; };
  if (!is_set(a) || !is_set(b)) return a.is_same(b);
  return a.length() == b.length() && std::ranges::all_of(a.items(), [&](const Value& item) {
           return std::ranges::any_of(b.items(), [&](const Value& other) { return equal(item, other); });
         });
}

}  // namespace

Value::Value(Kind kind, Data data) : kind_(kind), data_(std::move(data)) {}

Value Value::undefined(std::string_view reason) {
  return {Kind::undefined, std::make_shared<const Text>(reason)};
}
Value Value::boolean(bool value) { return {Kind::boolean, int64_t{value}}; }
Value Value::integer(int64_t value) { return {Kind::integer, value}; }
Value Value::real(double value) { return {Kind::real, value}; }

Value Value::string(Text text, bool is_markup) {
  Value result(Kind::string, std::make_shared<const Text>(std::move(text)));
  result.is_markup_ = is_markup;
  return result;
}

Value Value::sequence(Kind kind, Values items, Values labels) {
  auto result = std::make_shared<Collection>();
  for (const Value& item : items) result->depth = std::max(result->depth, item.depth_as_item());
  result->items = std::move(items);
  result->keys = std::move(labels);
  return {kind, std::move(result)};
}

Value Value::dict(const Values& keys, const Values& items) {
  Value result(Kind::dict, std::make_shared<Collection>());
  for (size_t i = 0; i < keys.size(); ++i) result.insert(keys[i], items[i]);
  return result;
}

bool Value::is_iterable() const {
  return is(Kind::undefined) || is(Kind::string) || has_items() || is(Kind::iterator) || is(Kind::loop);
}

std::string_view Value::type_name() const {
  static constexpr auto names = std::to_array<std::string_view>(
      {"undefined", "none", "a boolean", "an integer", "a float", "a string", "a list", "a tuple", "a range",
       "a dict view", "a dict", "an iterator", "a namespace", "a loop", "a macro", "a function", "a cycler"});
  return names[static_cast<size_t>(kind_)];
}

bool Value::truthy() const {
  if (is(Kind::undefined) || is(Kind::none)) return false;
  if (is_number()) return number() != 0;
  if (is(Kind::string)) return !text().empty();
  return !has_items() || !items().empty();
}

int64_t Value::whole() const {
  if (!is_whole()) reject("an integer");
  return std::get<int64_t>(data_);
}

double Value::number() const {
  if (!is_number()) reject("a number");
  return is_whole() ? static_cast<double>(whole()) : std::get<double>(data_);
}

const Text& Value::text() const {
  if (!is(Kind::string)) reject("a string");
  return stored_text();
}

const Values& Value::items() const { return collection().items; }
const Values& Value::keys() const { return collection().keys; }

bool Value::is_same(const Value& other) const {
  if (kind_ != other.kind_) return false;
  return is(Kind::string) ? equal(*this, other) : data_ == other.data_;
}

int64_t Value::length() const {
  if (is(Kind::undefined)) return 0;
  if (is(Kind::string)) return count_characters(text().view());
  if (is(Kind::loop)) return object().attribute(string("length"))->whole();
  if (!has_items()) reject("something with a length");
  return std::ssize(items());
}

Reader Value::reader() const {
  if (!is_iterable() || is(Kind::loop)) reject("something to iterate over");
  return [source = *this, at = size_t{0}]() mutable -> std::optional<Value> {
    spend(1);
    if (source.is(Kind::iterator)) return static_cast<Iterator&>(source.object()).next();
    if (source.is(Kind::undefined)) return std::nullopt;
    if (source.is(Kind::string)) {
      if (at == source.text().size()) return std::nullopt;
      const Character next = character_at(source.text().view(), at);
      at = next.end;
      return string(source.text().part(next.begin, next.end));
    }
    const Values& all = source.is(Kind::dict) ? source.keys() : source.items();
    if (at == all.size()) return std::nullopt;
    return all[at++];
  };
}

Values Value::iterate() const {
  if (has_items()) {
    spend(items().size());
    return is(Kind::dict) ? keys() : items();
  }
  Values result;
  const Reader read = reader();
  while (std::optional<Value> item = read()) push(result, *std::move(item));
  return result;
}

const Value* Value::find(const Value& key) const {
  const auto [first, last] = collection().places.equal_range(key.hash());
  for (auto place = first; place != last; ++place) {
    if (equal(keys()[place->second], key)) return &items()[place->second];
  }
  return nullptr;
}

void Value::insert(const Value& key, const Value& item) const {
  Collection& target = collection();
  target.depth = std::max({target.depth, key.depth_as_item(), item.depth_as_item()});
  if (const Value* known = find(key)) {
    target.items[known - target.items.data()] = item;
  } else {
    push(target.keys, key);
    push(target.items, item);
    target.places.emplace(key.hash(), target.keys.size() - 1);
  }
}

void Value::require_defined() const {
  if (is(Kind::undefined)) fail("{}", stored_text().view());
}

void Value::reject(std::string_view what) const {
  require_defined();
  fail("expected {}, found {}", what, type_name());
}

Value::Collection& Value::collection() const { return *std::get<std::shared_ptr<Collection>>(data_); }
const Text& Value::stored_text() const { return *std::get<std::shared_ptr<const Text>>(data_); }

// The depth of a collection that holds this value. It bounds the recursion of comparing and freeing.
int Value::depth_as_item() const {
  const int depth = has_items() ? collection().depth + 1 : 1;
  check_depth(depth);
  return depth;
}

size_t Value::hash() const {
  if (is(Kind::string)) {
    spend(text().size() / bytes_per_step);
    return std::hash<std::string_view>{}(text().view());
  }
  if (is_number()) return std::hash<double>{}(number());
  if (is_object()) return std::hash<Object*>{}(&object());
  if (!has_items()) return 0;
  if (!is(Kind::tuple) && !is(Kind::range)) fail("{} cannot be a key", type_name());
  spend(1 + items().size());
  size_t combined = 1;
  for (const Value& item : items()) combined = combined * 1'000'003 + item.hash();
  return combined;
}

void push(Values& items, Value item) {
  if (items.size() >= max_items) fail("a list has more than {} items", max_items);
  spend(2);
  items.push_back(std::move(item));
}

bool equal(const Value& a, const Value& b) {
  spend(1);
  if (a.is_whole() && b.is_whole()) return a.whole() == b.whole();
  if (a.is_number() && b.is_number()) return std::is_eq(order_of_numbers(a, b));
  if (a.kind() != b.kind()) return false;
  switch (a.kind()) {
    case Kind::undefined:
    case Kind::none:
      return true;
    case Kind::string:
      if (a.text().size() != b.text().size()) return false;
      spend_on_bytes(a.text().size());
      return a.text().view() == b.text().view();
    case Kind::list:
    case Kind::tuple:
    case Kind::range:
      return std::ranges::equal(a.items(), b.items(), equal);
    case Kind::view:
      return equal_views(a, b);
    case Kind::dict:
      if (a.length() != b.length()) return false;
      for (size_t i = 0; i < a.keys().size(); ++i) {
        const Value* other = b.find(a.keys()[i]);
        if (other == nullptr || !equal(a.items()[i], *other)) return false;
      }
      return true;
    default:
      return a.is_same(b);
  }
}

}  // namespace ck::jinja
