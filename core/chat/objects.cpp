#include "chat/objects.hpp"

#include <limits>

namespace ck::jinja {

namespace {

class Function : public Object {
 public:
  explicit Function(std::function<Value(const Arguments&)> body) : body_(std::move(body)) {}

  Value call(const Arguments& arguments) override { return body_(arguments); }

 private:
  std::function<Value(const Arguments&)> body_;
};

class Cycler : public Object {
 public:
  explicit Cycler(Values items) : items_(Value::tuple(std::move(items))) {}

  std::optional<Value> attribute(const Value& key) override {
    const std::string_view name = key.text().view();
    if (name == "current") return items_.items()[place_];
    if (name == "items") return items_;
    if (name == "pos") return Value::integer(place_);
    if (name != "next" && name != "reset") return std::nullopt;
    return make_function([this, advances = name == "next"](const Arguments& arguments) {
      arguments.expect_none();
      const int64_t place = std::exchange(place_, advances ? (place_ + 1) % items_.length() : 0);
      return advances ? items_.items()[place] : Value();
    });
  }

 private:
  Value items_;
  int64_t place_ = 0;
};

}  // namespace

Heap*& Heap::current() {
  thread_local Heap* heap = nullptr;
  return heap;
}

std::optional<Value> Iterator::next() {
  if (!read_) return std::nullopt;
  if (std::exchange(running_, true)) fail("an iterator reads from itself");
  const Nesting nesting(depth_reached);
  std::optional<Value> item = read_();
  running_ = false;
  if (!item) close();
  return item;
}

Namespace::Namespace(const Value& initial) {
  for (size_t i = 0; i < initial.keys().size(); ++i) set(initial.keys()[i], initial.items()[i]);
}

std::optional<Value> Namespace::attribute(const Value& name) {
  const Value* item = attributes_.find(name);
  return item != nullptr ? std::optional(*item) : std::nullopt;
}

void Namespace::set(const Value& name, const Value& item) {
  if (name.is(Kind::string) && name.text().view().starts_with('_'))
    fail("the name of an attribute of a namespace cannot begin with '_'");
  attributes_.insert(name, item);
}

void Loop::finish() {
  finished_ = true;
  source_.close();
  recursion_ = nullptr;
  items_ = Values();
}

std::optional<Value> Loop::attribute(const Value& key) {
  if (finished_) fail("using a loop after its end is not supported");
  const std::string_view name = key.text().view();
  if (name == "index") return Value::integer(index_ + 1);
  if (name == "index0") return Value::integer(index_);
  if (name == "revindex") return Value::integer(length() - index_);
  if (name == "revindex0") return Value::integer(length() - index_ - 1);
  if (name == "length") return Value::integer(length());
  if (name == "first") return Value::boolean(index_ == 0);
  if (name == "last") return Value::boolean(!has(index_ + 1));
  if (name == "depth") return Value::integer(depth_ + 1);
  if (name == "depth0") return Value::integer(depth_);
  if (name == "previtem")
    return index_ > 0 ? items_[index_ - 1] : Value::undefined("there is no previous item");
  if (name == "nextitem")
    return has(index_ + 1) ? items_[index_ + 1] : Value::undefined("there is no next item");
  if (name == "cycle") return make_function([this](const Arguments& arguments) { return cycle(arguments); });
  if (name == "changed")
    return make_function([this](const Arguments& arguments) { return changed(arguments); });
  return std::nullopt;
}

Value Loop::call(const Arguments& arguments) {
  if (!recursion_) fail("only a running loop that is marked 'recursive' can be called");
  return recursion_(arguments.bind({{"iterable"}})[0]);
}

bool Loop::has(int64_t index) {
  while (index >= std::ssize(items_)) {
    std::optional<Value> item = source_.next();
    if (!item) return false;
    if (items_.size() >= max_items) fail("a list has more than {} items", max_items);
    items_.push_back(*std::move(item));
  }
  return true;
}

int64_t Loop::length() {
  has(std::numeric_limits<int64_t>::max());
  return std::ssize(items_);
}

Value Loop::cycle(const Arguments& arguments) const {
  const Values& choices = arguments.only_positional();
  if (choices.empty()) fail("there is nothing to cycle through");
  return choices[index_ % std::ssize(choices)];
}

Value Loop::changed(const Arguments& arguments) {
  const Value now = Value::tuple(arguments.only_positional());
  return Value::boolean(!equal(std::exchange(last_changed_, now), now));
}

Value make_iterator(Reader read) { return {Kind::iterator, Heap::make<Iterator>(std::move(read))}; }

Value make_deferred(std::function<Values()> compute) {
  return make_iterator([compute = std::move(compute), read = Reader()]() mutable {
    if (!read) read = Value::list(compute()).reader();
    return read();
  });
}

Value make_function(std::function<Value(const Arguments&)> body) {
  return {Kind::function, Heap::make<Function>(std::move(body))};
}

Value make_cycler(Values items) {
  if (items.empty()) fail("there is nothing to cycle through");
  return {Kind::cycler, Heap::make<Cycler>(std::move(items))};
}

}  // namespace ck::jinja
