// What a template can call. An unknown name fails when it is reached.
#pragma once

#include <array>
#include <ctime>
#include <optional>
#include <span>

#include "chat/value.hpp"

namespace ck::jinja {

struct Parameter {
  std::string_view name;
  /// Without one, the argument is required.
  std::optional<Value> fallback;
};

struct Arguments {
  Values positional;
  Values names;
  Values named;

  /// One entry for each parameter name, null if no argument was given for it.
  std::vector<const Value*> match(std::span<const std::string_view> parameters) const;
  void expect_none() const { match({}); }

  /// One value for each parameter.
  template <size_t count>
  std::array<Value, count> bind(const Parameter (&parameters)[count]) const {
    std::array<Value, count> values;
    bind(parameters, values);
    return values;
  }

 private:
  void bind(std::span<const Parameter> parameters, std::span<Value> values) const;
};

/// value | name(arguments)
Value apply_filter(std::string_view name, const Value& value, const Arguments& arguments);
/// value is name(arguments)
bool apply_test(std::string_view name, const Value& value, const Arguments& arguments);
/// object.name(arguments)
Value call_method(const Value& object, std::string_view name, const Arguments& arguments);

/// Whether `transformers` has such a global function, be it supported here or not.
bool is_function(std::string_view name);
Value call_function(std::string_view name, const Arguments& arguments, std::time_t now);

/// The items of a dict as (key, value) tuples.
Values key_value_pairs(const Value& dict);

}  // namespace ck::jinja
