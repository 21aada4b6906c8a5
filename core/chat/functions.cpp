// Arguments, global functions and methods.
#include <algorithm>

#include "chat/builtins.hpp"
#include "chat/limits.hpp"
#include "chat/serialize.hpp"
#include "chat/strings.hpp"

namespace ck::jinja {

namespace {

constexpr size_t max_range_items = 100'000;  // That of Jinja's sandbox.

Value range(const Arguments& arguments) {
  const bool only_stop = arguments.positional.size() == 1;
  const auto [first, second, third] =
      arguments.bind({{"start"}, {"stop", Value()}, {"step", Value::integer(1)}});
  const int64_t stop = (only_stop ? first : second).number();
  const int64_t step = third.number();
  if (step == 0) fail("the step of a range cannot be zero");
  Values items;
  for (int64_t i = only_stop ? 0 : first.number(); step > 0 ? i < stop : i > stop;) {
    if (items.size() == max_range_items) fail("a range has more than {} items", max_range_items);
    push(items, Value::integer(i));
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return Value::sequence(Kind::range, std::move(items));
}

Value make_mapping(Kind kind, const Arguments& arguments) {
  if (!arguments.positional.empty()) fail("only named arguments are supported here");
  return Value::mapping(kind, arguments.names, arguments.named);
}

// A directive goes to the C library only if Python gives it the same meaning.
Text format_time(const Text& format, std::time_t now) {
  constexpr std::string_view letters = "aAbBdDeFHIjmMpRSTuwyY%";
  std::tm local{};
  if (localtime_r(&now, &local) == nullptr) fail("the time {} is out of range", now);
  Text result;
  size_t written = 0;
  for (size_t at = 0; (at = search(format.view(), "%", written)) != std::string::npos;) {
    const std::string directive(format.view().substr(at, format.view().substr(at).starts_with("%-") ? 3 : 2));
    if (directive.size() < 2 || letters.find(directive.back()) == std::string::npos) {
      fail("the time format '{}' is not supported", directive);
    }
    std::array<char, 64> field{};
    result.append(format, written, at);
    result.append({field.data(), std::strftime(field.data(), field.size(), directive.c_str(), &local)},
                  format.mark(at));
    written = at + directive.size();
  }
  result.append(format, written, format.size());
  return result;
}

Value stripped(const Text& text, const Arguments& arguments, Ends ends) {
  const auto [characters] = arguments.bind({{"chars", Value()}});
  return Value::string(strip(text, characters, ends));
}

Value with_case(const Text& text, const Arguments& arguments, Case target) {
  arguments.expect_none();
  return Value::string(change_case(text, target));
}

Value has_affix(const Text& text, const Arguments& arguments, Ends end) {
  const auto [choices] = arguments.bind({{"affix"}});
  const auto matches = [&](const Value& choice) {
    const std::string_view affix = choice.text().view();
    spend_on_bytes(affix.size());
    return end == Ends::left ? text.view().starts_with(affix) : text.view().ends_with(affix);
  };
  return Value::boolean(choices.is(Kind::tuple) ? std::ranges::any_of(choices.items(), matches)
                                                : matches(choices));
}

std::optional<Value> call_string_method(const Text& text, std::string_view name, const Arguments& arguments) {
  if (name == "strip") return stripped(text, arguments, Ends::both);
  if (name == "lstrip") return stripped(text, arguments, Ends::left);
  if (name == "rstrip") return stripped(text, arguments, Ends::right);
  if (name == "lower") return with_case(text, arguments, Case::lower);
  if (name == "upper") return with_case(text, arguments, Case::upper);
  if (name == "capitalize") return with_case(text, arguments, Case::capitalized);
  if (name == "startswith") return has_affix(text, arguments, Ends::left);
  if (name == "endswith") return has_affix(text, arguments, Ends::right);
  if (name == "split") {
    const auto [separator, limit] = arguments.bind({{"sep", Value()}, {"maxsplit", Value::integer(-1)}});
    return Value::sequence(Kind::list, split(text, separator, limit.number()));
  }
  if (name == "replace") {
    const auto [from, to, limit] = arguments.bind({{"old"}, {"new"}, {"count", Value::integer(-1)}});
    return Value::string(replace(text, from.text(), to.text(), limit.number()));
  }
  if (name == "join") {
    const auto [strings] = arguments.bind({{"iterable"}});
    return Value::string(join(strings.iterate(), text));
  }
  return std::nullopt;
}

std::optional<Value> call_dict_method(const Value& dict, std::string_view name, const Arguments& arguments) {
  if (name == "get") {
    const auto [key, fallback] = arguments.bind({{"key"}, {"default", Value()}});
    const Value* item = dict.find(key);
    return item != nullptr ? *item : fallback;
  }
  if (name != "items" && name != "keys" && name != "values") return std::nullopt;
  arguments.expect_none();
  if (name == "items") return Value::sequence(Kind::view, key_value_pairs(dict));
  spend(dict.items().size());
  return Value::sequence(Kind::view, name == "keys" ? dict.keys() : dict.items());
}

}  // namespace

std::vector<const Value*> Arguments::match(std::span<const std::string_view> parameters) const {
  if (positional.size() > parameters.size())
    fail("expected at most {} arguments, found {}", parameters.size(), positional.size());
  spend(parameters.size() * (1 + names.size()));
  std::vector<const Value*> given(parameters.size());
  for (size_t i = 0; i < positional.size(); ++i) given[i] = &positional[i];
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string_view name = names[i].text().view();
    const size_t place = std::ranges::find(parameters, name) - parameters.begin();
    if (place == parameters.size()) fail("there is no parameter '{}'", name);
    if (given[place] != nullptr) fail("the argument '{}' is given twice", name);
    given[place] = &named[i];
  }
  return given;
}

void Arguments::bind(std::span<const Parameter> parameters, std::span<Value> values) const {
  std::vector<std::string_view> parameter_names(parameters.size());
  std::ranges::transform(parameters, parameter_names.begin(), &Parameter::name);
  const std::vector<const Value*> given = match(parameter_names);
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (given[i] == nullptr && !parameters[i].fallback)
      fail("the argument '{}' is missing", parameters[i].name);
    values[i] = given[i] != nullptr ? *given[i] : *parameters[i].fallback;
  }
}

Value call_method(const Value& object, std::string_view name, const Arguments& arguments) {
  object.require_defined();
  std::optional<Value> result;
  if (object.is(Kind::string)) result = call_string_method(object.text(), name, arguments);
  if (object.is(Kind::dict)) result = call_dict_method(object, name, arguments);
  if (!result) fail("the method '{}' of {} is not supported", name, object.type_name());
  return *std::move(result);
}

bool is_function(std::string_view name) {
  constexpr auto names = std::to_array<std::string_view>(
      {"range", "dict", "namespace", "raise_exception", "strftime_now", "cycler", "joiner", "lipsum"});
  return std::ranges::find(names, name) != names.end();
}

Value call_function(std::string_view name, const Arguments& arguments, std::time_t now) {
  if (name == "range") return range(arguments);
  if (name == "dict") return make_mapping(Kind::dict, arguments);
  if (name == "namespace") return make_mapping(Kind::name_space, arguments);
  if (name == "strftime_now") return Value::string(format_time(arguments.bind({{"format"}})[0].text(), now));
  if (name == "raise_exception") fail("{:.1000}", to_string(arguments.bind({{"message"}})[0]).text().view());
  fail("the function '{}' is not supported", name);
}

Values key_value_pairs(const Value& dict) {
  if (!dict.is(Kind::dict)) dict.reject("a dict");
  Values pairs;
  for (size_t i = 0; i < dict.keys().size(); ++i) {
    push(pairs, Value::sequence(Kind::tuple, {dict.keys()[i], dict.items()[i]}));
  }
  return pairs;
}

}  // namespace ck::jinja
