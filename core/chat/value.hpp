#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "chat/text.hpp"

namespace ck::jinja {

class Object;
class Value;

using Values = std::vector<Value>;
/// Gives one item after another, and then nothing.
using Reader = std::function<std::optional<Value>()>;

/// Python's types, as far as a template can tell them apart.
enum class Kind {
  undefined,
  none,
  boolean,
  integer,
  real,
  string,
  list,
  tuple,
  range,
  view,  ///< Of a dict: has a length, but no index.
  dict,
  // The rest are Objects.
  iterator,  ///< From a filter such as select: has no length, is true when empty, and is read once.
  name_space,
  loop,
  macro,
  function,
  cycler,
};

/// Copies are cheap. Only an Object can change. Asking for the wrong type fails.
class Value {
 public:
  /// None.
  Value() = default;
  /// `reason` is the message if the value is used where it has to be defined.
  static Value undefined(std::string_view reason);
  static Value boolean(bool value);
  static Value integer(int64_t value);
  static Value real(double value);
  /// Markup is what `safe` and `escape` give: a string that escapes whatever is added to it.
  static Value string(Text text, bool is_markup = false);
  static Value string(std::string_view bytes) { return string(Text(bytes)); }
  /// `labels` are the start, stop and step of a range, the type of a view, or the names of a tuple's items.
  static Value sequence(Kind kind, Values items, Values labels = {});
  static Value list(Values items) { return sequence(Kind::list, std::move(items)); }
  static Value tuple(Values items) { return sequence(Kind::tuple, std::move(items)); }
  /// Of equal keys, the first gives the place and the last the item.
  static Value dict(const Values& keys, const Values& items);
  Value(Kind kind, Object& object) : kind_(kind), data_(&object) {}

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool is_whole() const { return is(Kind::boolean) || is(Kind::integer); }
  bool is_number() const { return is_whole() || is(Kind::real); }
  bool is_markup() const { return is_markup_; }
  bool is_indexed() const { return is(Kind::list) || is(Kind::tuple) || is(Kind::range); }
  bool has_items() const { return kind_ >= Kind::list && kind_ <= Kind::dict; }
  bool is_object() const { return kind_ > Kind::dict; }
  bool is_iterable() const;
  /// Such as "a list".
  std::string_view type_name() const;

  bool truthy() const;
  int64_t whole() const;
  /// Of any number.
  double number() const;
  const Text& text() const;
  /// Of a sequence, or the values of a dict.
  const Values& items() const;
  /// Of a dict, or the labels of a sequence.
  const Values& keys() const;
  Object& object() const { return *std::get<Object*>(data_); }
  /// Python's `is`. Equal numbers and equal strings count as one.
  bool is_same(const Value& other) const;

  int64_t length() const;
  /// What a for loop sees: items, keys or characters.
  Reader reader() const;
  Values iterate() const;
  /// In a dict; null if absent.
  const Value* find(const Value& key) const;
  /// Into a dict that no template has seen.
  void insert(const Value& key, const Value& item) const;

  void require_defined() const;
  /// Fails with "expected `what`, found ...", or with the reason why this is undefined.
  [[noreturn]] void reject(std::string_view what) const;

 private:
  struct Collection;
  using Data =
      std::variant<int64_t, double, std::shared_ptr<const Text>, std::shared_ptr<Collection>, Object*>;

  Value(Kind kind, Data data);
  Collection& collection() const;
  const Text& stored_text() const;
  int depth_as_item() const;
  size_t hash() const;

  Kind kind_ = Kind::none;
  bool is_markup_ = false;
  Data data_;
};

/// push_back within the limit on items.
void push(Values& items, Value item);
bool equal(const Value& a, const Value& b);

}  // namespace ck::jinja
