#pragma once

#include <span>
#include <vector>

#include "conformance/references/precision.hpp"
#include "ops/instance.hpp"

namespace ck::conformance {

/// Which rounding a kernel uses, wherever <ckernel/ops.h> allows it.
enum class Licence { none, int8, bf16 };

struct Problem {
  const OpInstance& op;
  /// For each argument: the values of an input, or of a state buffer before the step.
  const std::vector<Values>& args;
  /// For each argument: see decode_minimums.
  const std::vector<Values>& minimums;
  Licence licence = Licence::none;
  /// For each argument that is state in a kernel's own layout: how far that may be from the values by now.
  std::span<const Values> state_errors;
};

/// For each argument: the elements of an output, or of a state buffer after the step.
using Solution = std::vector<std::vector<Estimate>>;

/// The op in float64.
Solution solve(const Problem& problem);

}  // namespace ck::conformance
