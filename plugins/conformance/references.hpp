#pragma once

#include <vector>

#include "conformance/precision.hpp"
#include "ops/instance.hpp"

namespace ck::conformance {

struct Problem {
  const OpInstance& op;
  /// For each argument: the values of an input, or of a state buffer before the step.
  const std::vector<Values>& args;
  /// For each argument: see decode_minimums.
  const std::vector<Values>& minimums;
  /// Computes as a kernel that uses the licences of <ckernel/ops.h> would.
  bool licensed = false;
};

/// For each argument: the elements of an output, or of a state buffer after the step.
using Solution = std::vector<std::vector<Estimate>>;

/// The op in float64.
Solution solve(const Problem& problem);

}  // namespace ck::conformance
