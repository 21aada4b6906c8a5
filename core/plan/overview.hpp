// What shows only when a model's plans are seen together, as they share its weights.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace ck {

/// Weights that are held more than once, for the same reason.
struct CopiedWeights {
  struct Copy {
    std::string layout;
    /// Those that ask for it.
    std::vector<std::string> kernels;
    bool operator==(const Copy&) const = default;
  };

  std::vector<Copy> copies;
  std::vector<std::string> weights;
  /// Beyond the largest copy of each.
  int64_t extra_bytes = 0;
};

struct Overview {
  /// With all copies.
  int64_t weight_bytes = 0;
  std::vector<CopiedWeights> copied;
  /// Empty unless a backend was asked for by name.
  std::string backend;
  int64_t backend_nodes = 0;
  /// Empty unless it has no node.
  std::string cause_of_disuse;
};

/// `backends` are those that the plans were made with.
Overview overview_of(std::span<const Plan> plans, const BackendSet& backends);

/// For people.
std::string explain(const Overview& overview);

}  // namespace ck
