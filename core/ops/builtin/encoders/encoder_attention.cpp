#include <limits>

#include <ckernel/encoder_ops.h>

#include "ops/builtin/attention/parts.hpp"

namespace ck::builtin::encoder_attention {
namespace {

void refine(OpInstance& op) {
  refine_heads(op);
  const int64_t causal = op.integer(CK_ENCODER_ATTENTION_CAUSAL);
  if (causal != 0 && causal != 1) fail("causal must be 0 or 1");
}

// Where texts start is data, so the cost is that of texts of a usual length.
double flops(const OpInstance& op) {
  constexpr double usual_length = 128;
  const auto window = static_cast<double>(op.integer(CK_ATTENTION_WINDOW));
  const double length = std::min(product(op, "t"), usual_length);
  const double seen = window == 0 ? length : std::min(length, 2 * window - 1);
  return 4 * product(op, "tw") * (op.integer(CK_ENCODER_ATTENTION_CAUSAL) == 1 ? (seen + 1) / 2 : seen);
}

OpCases cases() {
  OpCases all = cacheless_cases();
  all.attrs.erase("rate");
  all.attrs["window"].emplace_back(std::numeric_limits<int64_t>::max());
  all.attrs["causal"] = {int64_t{0}, int64_t{1}};
  all.corners = {
      {.sizes = {{'t', 430}, {'s', 261}, {'h', 1}, {'g', 1}, {'d', 8}}},
      {.sizes = {{'t', 300}, {'s', 0}, {'h', 2}, {'g', 1}, {'d', 7}}, .attrs = {{"window", int64_t{65}}}},
      {.sizes = {{'t', 290}, {'s', 0}, {'h', 1}, {'g', 1}, {'d', 32}}, .attrs = {{"causal", int64_t{1}}}}};
  return all;
}

}  // namespace

OpSpec spec() {
  std::vector<AttrSpec> attrs = attention_attrs();
  attrs.push_back({.name = "causal", .type = AttrType::integer, .fallback = int64_t{0}});
  return {.name = "encoder_attention",
          .args = {in("q", "tw"), in("k", "tu"), in("v", "tu"), indices("positions", 0), out("out", "tw")},
          .attrs = std::move(attrs),
          .loops = "th",
          .refine = refine,
          .flops = flops,
          .cases = cases};
}

}  // namespace ck::builtin::encoder_attention
