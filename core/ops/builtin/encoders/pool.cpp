#include <array>
#include <limits>

#include <ckernel/encoder_ops.h>

#include "ops/builtin/parts.hpp"

namespace ck::builtin::pool {
namespace {

// p: the two ends of a span.
void refine(OpInstance& op) {
  if (op.extents['p'] != 2) fail("spans must have 2 columns");
  const int64_t columns = op.extents['e'] + (op.operands[CK_POOL_BEFORE] ? op.extents['b'] : 0);
  if (op.extents['n'] != columns) fail("out has {} columns, and not {}", op.extents['n'], columns);
  if (op.integer(CK_POOL_MODE) == CK_POOL_WEIGHTED_MEAN && !op.operands[CK_POOL_POSITIONS])
    fail("a weighted mean needs positions");
}

// Some spans are empty, reversed or out of range. Without `before`, only a b of 0 is valid.
Steps steps(CaseStep step) {
  const auto t = static_cast<int32_t>(step.sizes['t']);
  constexpr int32_t huge = std::numeric_limits<int32_t>::max();
  const std::array<std::array<int32_t, 2>, 8> spans{{{0, t},
                                                     {t / 2, t},
                                                     {1, t / 2 + 1},
                                                     {t - 1, t},
                                                     {-3, huge},
                                                     {t, 1},
                                                     {huge, -huge - 1},
                                                     {t / 3, t / 3}}};
  std::vector<int32_t>& ends = step.other_indices["spans"];
  for (int64_t s = 0; s < step.sizes['s']; ++s)
    ends.insert(ends.end(), spans[s % spans.size()].begin(), spans[s % spans.size()].end());
  for (int32_t row = 0; row < t; ++row) step.indices.push_back(row % 11 - 2);
  step.sizes['p'] = 2;
  step.sizes['n'] = step.sizes['b'] + step.sizes['e'];
  return {std::move(step)};
}

std::vector<std::string> modes() {
  return {"first", "last", "mean", "max", "mean_sqrt_len", "weighted_mean"};
}

OpCases cases() {
  const std::vector<std::string> names = modes();
  return {.sizes = {{.letter = 's', .usual = 8, .large = 8, .others = {1, 2, 17}},
                    {.letter = 'b', .usual = 5, .large = 0, .others = {0, 1}},
                    {.letter = 'e', .usual = 35, .large = 384, .others = {1, 16}},
                    {.letter = 't', .usual = 13, .large = 512, .others = {1, 2, 300}}},
          .attrs = {{"mode", {names.begin(), names.end()}}},
          .steps = steps};
}

}  // namespace

OpSpec spec() {
  return {.name = "pool",
          .args = {in("input", "te"),
                   {.name = "spans", .axes = "sp", .dtypes = bit(DType::int32)},
                   out("out", "sn"),
                   maybe(indices("positions", 0)),
                   maybe(in("before", "sb"))},
          .attrs = {{.name = "mode", .type = AttrType::choice, .choices = modes()}},
          .loops = "s",
          .refine = refine,
          .flops = [](const OpInstance& op) { return product(op, "te"); },
          .cases = cases};
}

}  // namespace ck::builtin::pool
