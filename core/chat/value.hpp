#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "chat/text.hpp"

namespace ck::jinja {

class Loop;
class Value;
struct Statement;

using Values = std::vector<Value>;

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
  view,      ///< Of a dict: has a length, but no index.
  iterator,  ///< From a filter such as select: has neither, is true when empty, and is read once.
  dict,
  // The rest cannot be put into other values, which rules out cycles and dangling pointers.
  name_space,
  loop,
  macro,
  function,
};

/// Copies are cheap. Only a namespace can change. Asking for the wrong type fails.
class Value {
 public:
  /// None.
  Value() = default;
  /// `reason` is the message if the value is used where it has to be defined.
  static Value undefined(std::string_view reason);
  static Value boolean(bool value);
  static Value integer(int64_t value);
  static Value real(double value);
  static Value string(Text text);
  static Value string(std::string_view bytes) { return string(Text(bytes)); }
  static Value sequence(Kind kind, Values items);
  /// A dict or a namespace. Of equal keys, the first gives the place and the last the item.
  static Value mapping(Kind kind, const Values& keys, const Values& items);
  static Value loop(Loop& state);
  static Value macro(const Statement& definition);
  static Value function(std::string_view name);

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool is_number() const { return is(Kind::boolean) || is(Kind::integer); }
  bool is_indexed() const { return is(Kind::list) || is(Kind::tuple) || is(Kind::range); }
  bool has_items() const { return kind_ >= Kind::list && kind_ <= Kind::dict; }
  /// Such as "a list".
  std::string_view type_name() const;

  bool truthy() const;
  int64_t number() const;
  double real_number() const { return std::get<double>(data_); }
  const Text& text() const;
  /// Of a sequence, or the values of a mapping.
  const Values& items() const;
  const Values& keys() const;
  Loop& loop_state() const { return *std::get<Loop*>(data_); }
  const Statement& macro_definition() const { return *std::get<const Statement*>(data_); }
  std::string_view function_name() const;

  int64_t length() const;
  /// What a for loop sees: items, keys or characters.
  Values iterate() const;
  /// In a mapping; null if absent.
  const Value* find(const Value& key) const;
  void set_attribute(const Value& name, const Value& item) const;

  void require_defined() const;
  /// Fails with "expected `what`, found ...", or with the reason why this is undefined.
  [[noreturn]] void reject(std::string_view what) const;

 private:
  struct Collection;
  using Data = std::variant<int64_t, double, std::shared_ptr<const Text>, std::shared_ptr<Collection>, Loop*,
                            const Statement*>;

  Value(Kind kind, Data data);
  Collection& collection() const;
  const Text& stored_text() const;
  int depth_as_item() const;
  void insert(const Value& key, const Value& item) const;

  Kind kind_ = Kind::none;
  Data data_;
};

/// push_back within the limit on items.
void push(Values& items, Value item);
bool equal(const Value& a, const Value& b);

/// A running for loop. As in Jinja, its `if` clause sees an item only once that item is needed, and
/// so sees what earlier rounds did to a namespace.
class Loop {
 public:
  Loop(Values candidates, std::function<bool(const Value&)> accepts);

  /// Moves to the next item, or at first to the first; false at the end.
  bool advance() { return has(++index_); }
  Value current() const { return accepted_[index_]; }
  Value attribute(std::string_view name);

 private:
  bool has(int64_t index);
  int64_t length();

  Values candidates_;
  std::function<bool(const Value&)> accepts_;
  size_t tested_ = 0;
  Values accepted_;
  int64_t index_ = -1;
};

}  // namespace ck::jinja
