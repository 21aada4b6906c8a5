#include "ops/cases.hpp"

#include <algorithm>

#include "ops/builtin/parts.hpp"

namespace ck {
namespace {

std::vector<FreeSize> each_letter(const OpSpec& spec) {
  std::string letters = spec.loops;
  for (const ArgSpec& arg : spec.args) letters += arg.axes;
  std::vector<FreeSize> sizes;
  for (const char letter : letters) {
    if (std::ranges::count(sizes, letter, &FreeSize::letter) != 0) continue;
    sizes.push_back(sizes.empty() ? builtin::rows(letter)
                                  : builtin::width(letter, sizes.size() < 3 ? 576 : 4));
    // The work may grow with the product of all the sizes.
    if (sizes.size() > 3) sizes.back().usual = 2;
  }
  return sizes;
}

void add_values(const AttrSpec& attr, std::vector<Value>& values) {
  const auto add = [&](const Value& value) {
    if (std::ranges::count(values, value) == 0) values.push_back(value);
  };
  if (attr.fallback) add(*attr.fallback);
  if (attr.sample) add(*attr.sample);
  for (const std::string& choice : attr.choices) add(choice);
}

}  // namespace

OpCases cases_of(const OpSpec& spec) {
  OpCases cases = spec.cases == nullptr ? OpCases() : spec.cases();
  if (cases.sizes.empty()) cases.sizes = each_letter(spec);
  for (const AttrSpec& attr : spec.attrs) add_values(attr, cases.attrs[attr.name]);
  std::erase_if(cases.attrs, [](const auto& entry) { return entry.second.empty(); });
  if (cases.steps == nullptr) {
    const bool has_state = std::ranges::count(spec.args, Direction::state, &ArgSpec::direction) != 0;
    cases.steps = has_state ? +[](CaseStep step) { return builtin::Steps{step, step, std::move(step)}; }
                            : +[](CaseStep step) { return builtin::Steps{std::move(step)}; };
  }
  return cases;
}

}  // namespace ck
