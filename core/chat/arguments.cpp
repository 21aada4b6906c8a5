#include "chat/arguments.hpp"

#include <algorithm>

#include "chat/limits.hpp"

namespace ck::jinja {

const Values& Arguments::only_positional() const {
  if (!names.empty()) fail("there is no parameter '{:.40}'", names[0].text().view());
  spend(positional.size());
  return positional;
}

void Arguments::bind(std::span<const Parameter> parameters, std::span<Value> values) const {
  if (positional.size() > parameters.size())
    fail("expected at most {} arguments, found {}", parameters.size(), positional.size());
  spend(parameters.size() * (1 + names.size()));
  std::vector<const Value*> given(parameters.size());
  for (size_t i = 0; i < positional.size(); ++i) given[i] = &positional[i];
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string_view name = names[i].text().view();
    const size_t place = std::ranges::find(parameters, name, &Parameter::name) - parameters.begin();
    if (place == parameters.size()) fail("there is no parameter '{:.40}'", name);
    if (given[place] != nullptr) fail("the argument '{}' is given twice", name);
    given[place] = &named[i];
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (given[i] == nullptr && !parameters[i].fallback)
      fail("the argument '{}' is missing", parameters[i].name);
    values[i] = given[i] != nullptr ? *given[i] : *parameters[i].fallback;
  }
}

}  // namespace ck::jinja
