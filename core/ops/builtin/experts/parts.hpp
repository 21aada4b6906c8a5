// What "moe" and its gradient share.
#pragma once

#include <algorithm>
#include <cmath>

#include <ckernel/expert_ops.h>

#include "ops/builtin/parts.hpp"

namespace ck::builtin {

/// `result` is the output or its gradient, and `further` come last.
inline std::vector<ArgSpec> expert_args(const ArgSpec& result, std::initializer_list<ArgSpec> further) {
  std::vector<ArgSpec> args{in("input", "td"),
                            {.name = "scores", .axes = "te", .decides = true},
                            matrix("gate", "efd"),
                            matrix("up", "efd"),
                            matrix("down", "edf"),
                            result,
                            maybe(in("gate_bias", "ef")),
                            maybe(in("up_bias", "ef")),
                            maybe(in("down_bias", "ed")),
                            maybe(in("choice_bias", "e")),
                            maybe(in("expert_scale", "e"))};
  for (const ArgSpec& arg : further) args.push_back(maybe(arg));
  return args;
}

inline std::vector<AttrSpec> expert_attrs() {
  return {function("activation", "silu"),
          {.name = "top_k", .type = AttrType::integer},
          {.name = "routing",
           .type = AttrType::choice,
           .fallback = "softmax_of_chosen",
           .choices = {"softmax_of_chosen", "softmax", "sigmoid", "normalized_sigmoid"}},
          {.name = "sum_eps", .fallback = 0.0, .sample = 0.25},
          {.name = "scale", .fallback = 1.0, .sample = 2.5},
          {.name = "limit", .fallback = 0.0, .sample = 0.25},
          {.name = "alpha", .fallback = 0.0, .sample = 1.702}};
}

inline int64_t sums_in_a_row(const OpInstance& op) {
  return op.integer(CK_MOE_TOP_K) * 2 * op.extents.at('f');
}

// s: a row of the sums.
inline void refine_experts(OpInstance& op) {
  const int64_t top_k = op.integer(CK_MOE_TOP_K);
  if (top_k < 1 || top_k > op.extents.at('e'))
    fail("top_k is {}, but must be from 1 to the {} experts", top_k, op.extents.at('e'));
  for (const size_t attr : {CK_MOE_SUM_EPS, CK_MOE_LIMIT}) {
    if (op.real(attr) < 0)
      fail("{} is {}, but must not be negative", op.spec->attrs[attr].name, op.real(attr));
  }
  if (op.extents.contains('s') && op.extents.at('s') != sums_in_a_row(op))
    fail("sums has {} columns, but the chosen experts have {}", op.extents.at('s'), sums_in_a_row(op));
}

/// Of the product with one of the three stacks.
inline double stack_flops(const OpInstance& op) {
  return 2 * product(op, "tdf") * static_cast<double>(op.integer(CK_MOE_TOP_K));
}

// The rows are taken to choose at random.
inline double expert_bytes(const OpInstance& op) {
  const double passed_over = 1 - static_cast<double>(op.integer(CK_MOE_TOP_K)) / product(op, "e");
  const double used = 1 - std::pow(passed_over, product(op, "t"));
  double total = 0;
  for (size_t i = 0; i < op.operands.size(); ++i) {
    if (!op.operands[i]) continue;
    const std::string& axes = op.spec->args[i].axes;
    const bool is_stack = axes.size() > 1 && axes.front() == 'e';
    total += static_cast<double>(op.operands[i]->bytes()) * (is_stack ? used : 1);
  }
  return total;
}

// k: the experts that a row chooses.
inline Steps choosing_experts(CaseStep step) {
  const int64_t top_k = std::min(step.sizes['k'], step.sizes['e']);
  step.attrs["top_k"] = top_k;
  step.sizes['s'] = top_k * 2 * step.sizes['f'];
  return {std::move(step)};
}

}  // namespace ck::builtin
