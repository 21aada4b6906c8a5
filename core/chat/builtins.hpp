// What a template can call. An unknown name fails when it is reached.
#pragma once

#include <ctime>
#include <map>

#include "chat/arguments.hpp"

namespace ck::jinja {

/// A filter or a method.
using Builtin = Value (*)(const Value& subject, const Arguments& arguments);
using Builtins = std::map<std::string_view, Builtin>;

template <Value (*action)(const Value&)>
Value without_arguments(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return action(subject);
}

const Builtins& html_filters();
const Builtins& number_filters();
const Builtins& sequence_filters();
const Builtins& text_filters();
const Builtins& string_methods();

/// Null if there is none.
Builtin find_filter(std::string_view name);
Builtin find_method(const Value& object, std::string_view name);

/// value | name(arguments)
Value apply_filter(std::string_view name, const Value& value, const Arguments& arguments);
/// value is name(arguments)
bool apply_test(std::string_view name, const Value& value, const Arguments& arguments);
/// object.name(arguments)
Value call_method(const Value& object, const Value& name, const Arguments& arguments);
Value call(const Value& callee, const Arguments& arguments);

/// Jinja's, and those that `transformers` adds. `now` is the time for strftime_now.
std::map<std::string_view, Value> global_functions(std::time_t now);

Value urlize(const Value& value, const Arguments& arguments);
/// The items of a dict as (key, value) tuples.
Values key_value_pairs(const Value& dict);
/// dict.fromkeys(arguments)
Value dict_from_keys(const Arguments& arguments);
Value make_range(int64_t start, int64_t stop, int64_t step);

}  // namespace ck::jinja
