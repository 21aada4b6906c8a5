#pragma once

#include "autodiff/backward.hpp"
#include "ir/weight_source.hpp"
#include "runtime/planner.hpp"

namespace ck {

/// Plans a decoder's training for batches of any length. It needs no weights. Its plans point into it.
class StepPlanner {
 public:
  /// Refuses a graph that is not a decoder's. 0 threads asks for the default count.
  StepPlanner(Graph forward, const BackwardOptions& options, BackendSet backends, int threads);

  /// From now on, large tables that are frozen and only looked up are not loaded.
  void leave_tables_in_files(const WeightSource& weights);

  Plan backward(int64_t tokens) const;
  /// The losses alone.
  Plan loss(int64_t tokens) const;
  /// Of a further graph, such as the optimiser's.
  Plan plan(const Graph& graph, int64_t tokens = 1) const;

  const OpRegistry& ops() const { return planner_.ops(); }
  DisuseWarning& disuse() const { return planner_.disuse(); }
  int threads() const { return threads_; }

 private:
  Graph forward_;
  Planner planner_;
  int threads_;
  Graph backward_;
};

}  // namespace ck
