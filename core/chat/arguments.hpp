#pragma once

#include <array>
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

  void expect_none() const { bind({}, {}); }
  const Values& only_positional() const;
  Value named_as_dict() const { return Value::dict(names, named); }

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

}  // namespace ck::jinja
