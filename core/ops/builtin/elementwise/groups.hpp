// What the ops on g equal runs of e columns share.
#pragma once

#include "ops/builtin/parts.hpp"

namespace ck::builtin {

inline void refine_groups(OpInstance& op) {
  if (op.extents['e'] % op.extents['g'] != 0)
    fail("{} groups do not divide a's {} columns", op.extents['g'], op.extents['e']);
}

// n: the columns of a group.
inline OpCases group_cases() {
  return {.sizes = {rows(), {.letter = 'g', .usual = 3, .large = 9, .others = {1, 8}}, width('n', 64)},
          .steps = [](CaseStep step) {
            step.sizes['e'] = step.sizes['g'] * step.sizes['n'];
            return Steps{std::move(step)};
          }};
}

}  // namespace ck::builtin
