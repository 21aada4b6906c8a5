#include <algorithm>
#include <cmath>

#include "ops/builtin/parts.hpp"

namespace ck::builtin::rope_table {
namespace {

void refine(OpInstance& op) {
  const auto& divisors = std::get<std::vector<double>>(op.attrs[CK_ROPE_TABLE_DIVISORS]);
  if (op.real(CK_ROPE_TABLE_THETA) <= 0) fail("theta must be positive");
  if (!divisors.empty() && std::ssize(divisors) != op.extents['i']) {
    fail("there are {} divisors for {} frequencies", divisors.size(), op.extents['i']);
  }
  if (std::ranges::any_of(divisors, [](double divisor) { return divisor <= 0; }))
    fail("divisors must be positive");
}

// s: the last frequency's divisor, or 0 for no divisors.
Steps steps(CaseStep step) {
  const auto last = static_cast<double>(step.sizes['s']);
  std::vector<double> divisors(last == 0 ? 0 : step.sizes['i']);
  for (size_t i = 0; i < divisors.size(); ++i) {
    divisors[i] = std::lerp(1.0, last, static_cast<double>(i + 1) / static_cast<double>(divisors.size()));
  }
  step.attrs["divisors"] = divisors;
  return {step};
}

OpCases cases() {
  return {.sizes = {rows(), {.letter = 's', .usual = 0, .large = 0, .others = {8}}, width('i', 32)},
          .attrs = {{"theta", {1e4, 1e6}}, {"magnitude", {1.0, 1.2}}},
          .steps = steps};
}

}  // namespace

OpSpec spec() {
  return {.name = "rope_table",
          .args = {indices("positions", 0), out("cos", "ti"), out("sin", "ti")},
          .attrs = {{.name = "theta"},
                    {.name = "divisors", .type = AttrType::list, .fallback = std::vector<double>()},
                    {.name = "magnitude", .fallback = 1.0}},
          .loops = "t",
          .refine = refine,
          .flops = [](const OpInstance& op) { return 40 * product(op, "ti"); },
          .rows = RowUse::apart,
          .cases = cases};
}

}  // namespace ck::builtin::rope_table
