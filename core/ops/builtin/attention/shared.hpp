// What the two ops that attend to another node's keys and values share.
#pragma once

#include "ops/builtin/attention/caches.hpp"
#include "ops/step_rows.hpp"

namespace ck::builtin {

namespace attention {
OpSpec spec();
}
namespace paged_attention {
OpSpec spec();
}

/// One for each row of the step.
inline ArgSpec step_indices(const char* name, char into) {
  ArgSpec arg = indices(name, into);
  arg.axes = std::string(1, all_rows);
  return arg;
}

inline void refine_shared(OpInstance& op) {
  if (op.extents[all_rows] < op.extents['t']) fail("q has more rows than there are positions");
  op.extents['u'] = op.extents['g'] * op.extents['d'];
  refine_caches(op);
}

inline double shared_bytes(const OpInstance& op) {
  return 8 * product(op, "tw") + visible_bytes(op, CK_SHARED_K_CACHE);
}

/// Turns the steps of the op that stores into those of the op that reads. x: rows that it leaves out.
inline Steps store_then_read(const Steps& storing) {
  Steps steps;
  for (CaseStep step : storing) {
    const int64_t rows = step.sizes['t'];
    steps.push_back(step);
    steps.back().attrs["window"] = int64_t{1};
    steps.back().prepares = true;
    if (step.prepares) continue;
    step.sizes[all_rows] = rows;
    step.sizes['t'] = std::max<int64_t>(1, rows - step.sizes['x']);
    steps.push_back(std::move(step));
  }
  return steps;
}

/// The kernels are those of `storing`, so a few of its sizes will do.
inline OpCases shared_cases(const OpSpec& storing, Steps (*steps)(CaseStep)) {
  OpCases cases = storing.cases();
  for (FreeSize& size : cases.sizes) {
    if (size.letter == 't') size.others = {1, 2, 16, 17};
    if (size.letter == 'd') size.others = {7, 32, 512};
    if (size.letter == 'p') size.others = {0, 127, 128, 300};
  }
  cases.sizes.insert(cases.sizes.begin() + 1, {.letter = 'x', .usual = 2, .large = 0, .others = {0, 30}});
  cases.steps = steps;
  cases.corners.clear();
  cases.prepared_by = &storing;
  return cases;
}

}  // namespace ck::builtin
