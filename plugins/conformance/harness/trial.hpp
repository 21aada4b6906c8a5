#pragma once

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

/// Runs it in a child process. Returns the kernel's reason if it declines, and nothing if it passes.
/// Fails with what the kernel did wrong.
std::string run_trial(const Trial& trial);

}  // namespace ck::conformance
