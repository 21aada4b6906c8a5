// What the ops on residual streams share.
#pragma once

#include <ckernel/stream_ops.h>

#include "ops/builtin/parts.hpp"

namespace ck::builtin {

/// For rows of e and streams of d. Sets their number, s.
inline void refine_streams(OpInstance& op) {
  const int64_t columns = op.extents['e'];
  const int64_t stream = op.extents['d'];
  if (stream <= 0 || columns % stream != 0) fail("{} columns are not whole streams of {}", columns, stream);
  const int64_t gates = op.extents.emplace('s', columns / stream).first->second;
  if (gates != columns / stream) fail("there are {} gates for {} streams", gates, columns / stream);
}

inline Steps whole_streams(CaseStep step) {
  step.sizes['e'] = step.sizes['s'] * step.sizes['d'];
  return {std::move(step)};
}

inline OpCases stream_cases() {
  return {.sizes = {rows(), {.letter = 's', .usual = 3, .large = 4, .others = {1, 4}}, width('d', 576)},
          .steps = whole_streams};
}

}  // namespace ck::builtin
