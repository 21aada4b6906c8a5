// A conformance case as a graph of one node, so that it runs just as it would in a model.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "conformance/cases/case.hpp"
#include "runtime/session.hpp"

namespace ck::cli {

inline constexpr uint64_t case_seed = 1;

class TimedCase {
 public:
  /// Null if no kernel takes the case, or if there is a preferred backend and none of its kernels does.
  static std::unique_ptr<TimedCase> prepare(const conformance::Case& chosen, BackendSet backends,
                                            int threads);

  TimedCase(Graph graph, BackendSet backends, int threads);

  /// Runs for a few milliseconds, and at least once.
  void take_turn();

  const PlannedNode& node() const { return program_->plan().nodes.front(); }
  double total_seconds() const;
  double median_seconds() const;

 private:
  Engine engine_;
  Session session_;
  std::shared_ptr<Program> program_;
  std::vector<double> runs_;
};

}  // namespace ck::cli
