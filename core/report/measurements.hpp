// What the commands have measured, read back from their JSON.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/profile.hpp"
#include "support/file.hpp"

namespace ck::report {

struct Machine {
  std::string cpu;
  int threads = 1;
};

struct MachineLimits {
  Machine machine;
  Roof roof;
};

struct Measurements {
  Machine machine;
  std::vector<Profile::Row> rows;
  std::optional<MachineLimits> limits;
};

/// A profile, as JSON. It has no limits. Fails if it is of another model than `graph`.
Measurements read_profile(const fs::path& file, const Graph& graph);
/// A machine's limits, as JSON.
MachineLimits read_limits(const fs::path& file);

}  // namespace ck::report
