#include "chat/value.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "chat/limits.hpp"

namespace ck::jinja {

struct Value::Collection {
  Values keys;
  Values items;
  int depth = 1;
  bool consumed = false;
};

Value::Value(Kind kind, Data data) : kind_(kind), data_(std::move(data)) {}

Value Value::undefined(std::string_view reason) {
  return {Kind::undefined, std::make_shared<const Text>(reason)};
}
Value Value::boolean(bool value) { return {Kind::boolean, int64_t{value}}; }
Value Value::integer(int64_t value) { return {Kind::integer, value}; }
Value Value::real(double value) { return {Kind::real, value}; }
Value Value::string(Text text) { return {Kind::string, std::make_shared<const Text>(std::move(text))}; }
Value Value::loop(Loop& state) { return {Kind::loop, &state}; }
Value Value::macro(const Statement& definition) { return {Kind::macro, &definition}; }
Value Value::function(std::string_view name) { return {Kind::function, std::make_shared<const Text>(name)}; }

Value Value::sequence(Kind kind, Values items) {
  auto result = std::make_shared<Collection>();
  for (const Value& item : items) result->depth = std::max(result->depth, item.depth_as_item());
  result->items = std::move(items);
  return {kind, std::move(result)};
}

Value Value::mapping(Kind kind, const Values& keys, const Values& items) {
  Value result(kind, std::make_shared<Collection>());
  for (size_t i = 0; i < keys.size(); ++i) result.insert(keys[i], items[i]);
  return result;
}

std::string_view Value::type_name() const {
  static constexpr auto names = std::to_array<std::string_view>(
      {"undefined", "none", "a boolean", "an integer", "a float", "a string", "a list", "a tuple", "a range",
       "a dict view", "an iterator", "a dict", "a namespace", "a loop", "a macro", "a function"});
  return names[static_cast<size_t>(kind_)];
}

bool Value::truthy() const {
  if (is(Kind::undefined) || is(Kind::none)) return false;
  if (is_number()) return number() != 0;
  if (is(Kind::real)) return real_number() != 0;
  if (is(Kind::string)) return !text().empty();
  return !has_items() || is(Kind::iterator) || !items().empty();
}

int64_t Value::number() const {
  if (!is_number()) reject("an integer");
  return std::get<int64_t>(data_);
}

const Text& Value::text() const {
  if (!is(Kind::string)) reject("a string");
  return stored_text();
}

const Values& Value::items() const { return collection().items; }
const Values& Value::keys() const { return collection().keys; }
std::string_view Value::function_name() const { return stored_text().view(); }

int64_t Value::length() const {
  if (is(Kind::undefined)) return 0;
  if (is(Kind::string)) {
    spend_on_bytes(text().size());
    return std::ssize(character_offsets(text().view())) - 1;
  }
  if (!has_items() || is(Kind::iterator)) reject("something with a length");
  return std::ssize(items());
}

Values Value::iterate() const {
  Values result;
  if (is(Kind::undefined)) return result;
  if (is(Kind::string)) {
    for (size_t at = 0; at < text().size();) {
      const Character next = character_at(text().view(), at);
      push(result, string(text().part(next.begin, next.end)));
      at = next.end;
    }
    return result;
  }
  if (!has_items()) reject("something to iterate over");
  if (is(Kind::iterator) && std::exchange(collection().consumed, true)) {
    fail("reading an iterator twice is not supported");
  }
  spend(items().size());
  return is(Kind::dict) ? keys() : items();
}

const Value* Value::find(const Value& key) const {
  if (key.has_items()) fail("{} as a key is not supported", key.type_name());
  for (size_t i = 0; i < keys().size(); ++i) {
    if (equal(keys()[i], key)) return &items()[i];
  }
  return nullptr;
}

void Value::set_attribute(const Value& name, const Value& item) const {
  if (!is(Kind::name_space)) reject("a namespace");
  insert(name, item);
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

// The depth of a collection that holds this value. It bounds the recursion of printing and freeing.
int Value::depth_as_item() const {
  if (kind_ > Kind::dict) fail("putting {} into another value is not supported", type_name());
  const int depth = has_items() ? collection().depth + 1 : 1;
  check_depth(depth);
  return depth;
}

void Value::insert(const Value& key, const Value& item) const {
  if (!key.is(Kind::string)) fail("{} as a key is not supported", key.type_name());
  if (is(Kind::name_space) && key.text().view().starts_with('_')) {
    fail("the name of an attribute of a namespace cannot begin with '_'");
  }
  Collection& target = collection();
  target.depth = std::max(target.depth, item.depth_as_item());
  if (const Value* known = find(key)) {
    target.items[known - target.items.data()] = item;
  } else {
    push(target.keys, key);
    push(target.items, item);
  }
}

void push(Values& items, Value item) {
  if (items.size() >= max_items) fail("a list has more than {} items", max_items);
  spend(2);
  items.push_back(std::move(item));
}

bool equal(const Value& a, const Value& b) {
  spend(1);
  if (a.is_number() && b.is_number()) return a.number() == b.number();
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
    case Kind::dict:
      return a.length() == b.length() && std::ranges::all_of(a.keys(), [&](const Value& key) {
               const Value* other = b.find(key);
               return other != nullptr && equal(*a.find(key), *other);
             });
    default:
      fail("comparing {} with another is not supported", a.type_name());
  }
}

Loop::Loop(Values candidates, std::function<bool(const Value&)> accepts)
    : candidates_(std::move(candidates)), accepts_(std::move(accepts)) {}

Value Loop::attribute(std::string_view name) {
  if (name == "index") return Value::integer(index_ + 1);
  if (name == "index0") return Value::integer(index_);
  if (name == "revindex") return Value::integer(length() - index_);
  if (name == "revindex0") return Value::integer(length() - index_ - 1);
  if (name == "length") return Value::integer(length());
  if (name == "first") return Value::boolean(index_ == 0);
  if (name == "last") return Value::boolean(!has(index_ + 1));
  if (name == "previtem")
    return index_ > 0 ? accepted_[index_ - 1] : Value::undefined("there is no previous item");
  if (name == "nextitem")
    return has(index_ + 1) ? accepted_[index_ + 1] : Value::undefined("there is no next item");
  fail("loop.{:.40} is not supported", name);
}

bool Loop::has(int64_t index) {
  while (index >= std::ssize(accepted_) && tested_ < candidates_.size()) {
    const Value& candidate = candidates_[tested_++];
    if (accepts_(candidate)) accepted_.push_back(candidate);
  }
  return index < std::ssize(accepted_);
}

int64_t Loop::length() {
  has(std::ssize(candidates_));
  return std::ssize(accepted_);
}

}  // namespace ck::jinja
