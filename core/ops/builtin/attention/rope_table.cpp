#include <algorithm>
#include <cmath>

#include "ops/builtin/parts.hpp"

namespace ck::builtin::rope_table {
namespace {

void check_divisors(const OpInstance& op, size_t attr) {
  const auto& divisors = std::get<std::vector<double>>(op.attrs[attr]);
  const std::string& name = op.spec->attrs[attr].name;
  if (!divisors.empty() && std::ssize(divisors) != op.extents.at('i')) {
    fail("there are {} {} for {} frequencies", divisors.size(), name, op.extents.at('i'));
  }
  if (std::ranges::any_of(divisors, [](double divisor) { return divisor <= 0; }))
    fail("{} must be positive", name);
}

void refine(OpInstance& op) {
  if (op.real(CK_ROPE_TABLE_THETA) <= 0) fail("theta must be positive");
  check_divisors(op, CK_ROPE_TABLE_DIVISORS);
  check_divisors(op, CK_ROPE_TABLE_LONG_DIVISORS);
  if (op.integer(CK_ROPE_TABLE_LONG_FROM) < 0) fail("long_from is negative");
  const bool is_plain =
      op.has_default(CK_ROPE_TABLE_LONG_FROM) && op.has_default(CK_ROPE_TABLE_LONG_DIVISORS);
  if (!is_plain && !op.operands[CK_ROPE_TABLE_LENGTHS]) fail("long_from and long_divisors need 'lengths'");
}

/// Empty if `last` is 0.
std::vector<double> rising_to(int64_t last, int64_t count) {
  std::vector<double> divisors(last == 0 ? 0 : count);
  for (size_t i = 0; i < divisors.size(); ++i) {
    divisors[i] =
        std::lerp(1.0, static_cast<double>(last), static_cast<double>(i + 1) / static_cast<double>(count));
  }
  return divisors;
}

// s: the last frequency's divisor, or 0 for no divisors. l: long_from, which the lengths lie around.
Steps steps(CaseStep step) {
  const int64_t long_from = step.sizes['l'];
  step.attrs["divisors"] = rising_to(step.sizes['s'], step.sizes['i']);
  if (long_from == 0) return {step};
  step.attrs["long_from"] = long_from;
  step.attrs["long_divisors"] = rising_to(40, step.sizes['i']);
  for (int64_t t = 0; t < step.sizes['t']; ++t)
    step.other_indices["lengths"].push_back(static_cast<int32_t>(long_from + 1 - t % 3));
  return {step};
}

OpCases cases() {
  return {.sizes = {rows(),
                    {.letter = 's', .usual = 0, .large = 0, .others = {8}},
                    {.letter = 'l', .usual = 0, .large = 0, .others = {9, 4096}},
                    width('i', 32)},
          .attrs = {{"theta", {1e4, 1e6}}, {"magnitude", {1.0, 1.2}}},
          .steps = steps,
          .corners = {{.sizes = {{'l', 20}, {'s', 3}}}}};
}

}  // namespace

OpSpec spec() {
  return {.name = "rope_table",
          .args = {indices("positions", 0), out("cos", "ti"), out("sin", "ti"), maybe(indices("lengths", 0))},
          .attrs = {{.name = "theta"},
                    {.name = "divisors", .type = AttrType::list, .fallback = std::vector<double>()},
                    {.name = "magnitude", .fallback = 1.0},
                    {.name = "long_from", .type = AttrType::integer, .fallback = int64_t{0}},
                    {.name = "long_divisors", .type = AttrType::list, .fallback = std::vector<double>()}},
          .loops = "t",
          .refine = refine,
          .flops = [](const OpInstance& op) { return 40 * product(op, "ti"); },
          .rows = RowUse::apart,
          .cases = cases};
}

}  // namespace ck::builtin::rope_table
