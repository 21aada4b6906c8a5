// Global functions.
#include "chat/builtins.hpp"
#include "chat/limits.hpp"
#include "chat/objects.hpp"
#include "chat/serialize.hpp"
#include "chat/strings.hpp"

namespace ck::jinja {

namespace {

constexpr size_t max_range_items = 100'000;  // That of Jinja's sandbox.

Value range_function(const Arguments& arguments) {
  const auto [first, second, third] =
      arguments.bind({{"start"}, {"stop", Value()}, {"step", Value::integer(1)}});
  if (arguments.only_positional().size() == 1) return make_range(0, first.whole(), 1);
  return make_range(first.whole(), second.whole(), third.whole());
}

// From a dict or from pairs, and then from the named arguments.
Value dict_function(const Arguments& arguments) {
  if (arguments.positional.size() > 1) fail("expected at most 1 argument without a name");
  Value result = Value::dict({}, {});
  for (const Value& source : arguments.positional) {
    source.require_defined();
    for (const Value& entry : source.is(Kind::dict) ? key_value_pairs(source) : source.iterate()) {
      const Values pair = entry.iterate();
      if (pair.size() != 2) fail("expected a key and a value, found {} items", pair.size());
      result.insert(pair[0], pair[1]);
    }
  }
  for (size_t i = 0; i < arguments.names.size(); ++i) result.insert(arguments.names[i], arguments.named[i]);
  return result;
}

class DictType : public Object {
 public:
  Value call(const Arguments& arguments) override { return dict_function(arguments); }

  std::optional<Value> attribute(const Value& name) override {
    if (name.text().view() != "fromkeys") return std::nullopt;
    return make_function(dict_from_keys);
  }
};

Value namespace_function(const Arguments& arguments) {
  return {Kind::name_space, Heap::make<Namespace>(dict_function(arguments))};
}

Value joiner_function(const Arguments& arguments) {
  const Value separator = arguments.bind({{"sep", Value::string(", ")}})[0];
  return make_function([separator, used = false](const Arguments& none) mutable {
    none.expect_none();
    return std::exchange(used, true) ? separator : Value::string("");
  });
}

Value raise_exception(const Arguments& arguments) {
  fail("{:.1000}", to_string(arguments.bind({{"message"}})[0]).text().view());
}

// As in Python, the time has no zone, and the C library writes the rest.
std::string time_field(const std::string& directive, const std::tm& local) {
  if (directive == "%z" || directive == "%Z") return "";
  if (directive == "%f") return "000000";
  std::array<char, 256> field{};
  return {field.data(), std::strftime(field.data(), field.size(), directive.c_str(), &local)};
}

Text format_time(const Text& format, std::time_t now) {
  std::tm local{};
  if (localtime_r(&now, &local) == nullptr) fail("the time {} is out of range", now);
  const std::string_view bytes = format.view();
  Text result;
  size_t written = 0;
  for (size_t at = 0; (at = search(bytes, "%", written)) != std::string::npos;) {
    const size_t letter = bytes.find_first_not_of("-_^#0123456789EO", at + 1);
    if (letter == std::string::npos) break;
    spend(letter - at);
    result.append(format, written, at);
    written = character_at(bytes, letter).end;
    result.append(time_field(std::string(bytes.substr(at, written - at)), local), format.mark(at));
  }
  result.append(format, written, format.size());
  return result;
}

}  // namespace

Value make_range(int64_t start, int64_t stop, int64_t step) {
  if (step == 0) fail("the step of a range cannot be zero");
  Values items;
  for (int64_t i = start; step > 0 ? i < stop : i > stop;) {
    if (items.size() == max_range_items) fail("a range has more than {} items", max_range_items);
    push(items, Value::integer(i));
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return Value::sequence(Kind::range, std::move(items),
                         {Value::integer(start), Value::integer(stop), Value::integer(step)});
}

std::map<std::string_view, Value> global_functions(std::time_t now) {
  const auto cycler = [](const Arguments& arguments) { return make_cycler(arguments.only_positional()); };
  const auto lipsum = [](const Arguments&) -> Value {
    fail("'lipsum' is not supported, as its text is random");
  };
  const auto strftime_now = [now](const Arguments& arguments) {
    return Value::string(format_time(arguments.bind({{"format"}})[0].text(), now));
  };
  return {{"cycler", make_function(cycler)},
          {"dict", Value(Kind::function, Heap::make<DictType>())},
          {"joiner", make_function(joiner_function)},
          {"lipsum", make_function(lipsum)},
          {"namespace", make_function(namespace_function)},
          {"raise_exception", make_function(raise_exception)},
          {"range", make_function(range_function)},
          {"strftime_now", make_function(strftime_now)}};
}

}  // namespace ck::jinja
