#pragma once

#include <span>
#include <string>

#include "conformance/cases/case.hpp"
#include "host/backend.hpp"

namespace ck::conformance {

/// One case on one kernel.
struct Trial {
  /// Its other kernels take the steps that `kernel` declines.
  const Backend& backend;
  const ck_kernel& kernel;
  const Case& chosen;
  ck_host host;
  uint64_t seed = 0;
  /// Whether the kernel may use the licences of <ckernel/ops.h> to round to bf16.
  bool licensed = true;
};

struct Verdicts {
  /// The kernel declined the others.
  int passed = 0;
  std::string first_refusal;
};

/// Runs them in one child process. Fails with the first thing that the kernel did wrong.
Verdicts run_trials(std::span<const Trial> trials);

}  // namespace ck::conformance
