// What taking n of e columns shares with its gradient.
#pragma once

#include "ops/builtin/parts.hpp"

namespace ck::builtin {

inline AttrSpec first_column() {
  return {.name = "first", .type = AttrType::integer, .fallback = int64_t{0}};
}

inline void refine_columns(OpInstance& op) {
  const int64_t first = op.integer(CK_COLUMNS_FIRST);
  if (first < 0 || first + op.extents['n'] > op.extents['e'])
    fail("{} columns from {} on are not within input's {}", op.extents['n'], first, op.extents['e']);
}

// s: the columns after those that are taken.
inline OpCases column_cases() {
  return {.sizes = {rows(), {.letter = 's', .usual = 3, .large = 256, .others = {0, 40}}, width('n', 256)},
          .attrs = {{"first", {int64_t{5}, int64_t{0}, int64_t{64}}}},
          .steps = [](CaseStep step) {
            step.sizes['e'] = std::get<int64_t>(step.attrs["first"]) + step.sizes['n'] + step.sizes['s'];
            return Steps{std::move(step)};
          }};
}

}  // namespace ck::builtin
