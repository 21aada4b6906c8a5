// Values that have an identity and may change.
#pragma once

#include <memory>
#include <utility>

#include "chat/arguments.hpp"
#include "chat/limits.hpp"

namespace ck::jinja {

class Object {
 public:
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  virtual std::optional<Value> attribute(const Value& /*name*/) { return std::nullopt; }
  virtual Value call(const Arguments& /*arguments*/) { fail("this cannot be called"); }
};

/// Owns the objects of this thread's current rendering, so they may refer to each other in circles.
class Heap {
 public:
  Heap() { current() = this; }
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap() { current() = nullptr; }

  template <class Type, class... Parts>
  static Type& make(Parts&&... parts) {
    spend(steps_per_object);
    auto& objects = current()->objects_;
    return static_cast<Type&>(*objects.emplace_back(std::make_unique<Type>(std::forward<Parts>(parts)...)));
  }

 private:
  static Heap*& current();

  std::vector<std::unique_ptr<Object>> objects_;
};

class Iterator : public Object {
 public:
  explicit Iterator(Reader read) : read_(std::move(read)) {}

  std::optional<Value> next();
  void close() { read_ = nullptr; }

 private:
  Reader read_;
  bool running_ = false;
};

class Namespace : public Object {
 public:
  explicit Namespace(const Value& initial);

  std::optional<Value> attribute(const Value& name) override;
  void set(const Value& name, const Value& item);
  const Value& attributes() const { return attributes_; }

 private:
  Value attributes_ = Value::dict({}, {});
};

/// A for loop. As in Jinja, it reads an item only once that item is needed, so its `if` clause sees what
/// earlier rounds did to a namespace.
class Loop : public Object {
 public:
  /// Runs the loop on other items. Empty unless the loop is recursive.
  using Recursion = std::function<Value(const Value& items)>;

  Loop(Reader read, int64_t depth, Recursion recursion)
      : source_(std::move(read)), depth_(depth), recursion_(std::move(recursion)) {}

  /// Moves to the next item, or at first to the first; false at the end.
  bool advance() { return has(++index_); }
  Value current() const { return items_[index_]; }
  /// Lets go of everything that lives only as long as the loop runs.
  void finish();

  std::optional<Value> attribute(const Value& key) override;
  Value call(const Arguments& arguments) override;

 private:
  bool has(int64_t index);
  int64_t length();
  Value cycle(const Arguments& arguments) const;
  Value changed(const Arguments& arguments);

  Iterator source_;
  int64_t depth_;
  Recursion recursion_;
  Values items_;
  Value last_changed_;
  int64_t index_ = -1;
  bool finished_ = false;
};

Value make_iterator(Reader read);
/// An iterator that calls `compute` when its first item is asked for.
Value make_deferred(std::function<Values()> compute);
Value make_function(std::function<Value(const Arguments&)> body);
Value make_cycler(Values items);

}  // namespace ck::jinja
