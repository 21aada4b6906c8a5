#pragma once

#include <memory>

#include "runtime/planner.hpp"
#include "runtime/weight_store.hpp"

namespace ck {

/// A validated graph with its kernels and its weights: all that sessions can share.
class Engine {
 public:
  /// Weights are read when a session first needs them.
  Engine(Graph graph, const std::shared_ptr<const WeightSource>& weights, BackendSet backends);

  /// Keeps no copy of its own of the weights that `base` describes alike, as when this is `base` with an
  /// adapter. The two must read one checkpoint, and `base` must outlive this. Call it before any session.
  void share_weights_of(Engine& base);

  const Graph& graph() const { return graph_; }
  const Planner& planner() const { return planner_; }
  const BackendSet& backends() const { return planner_.backends(); }
  WeightStore& weights() { return weights_; }
  Plan plan(PlanOptions options) const { return planner_.plan(graph_, std::move(options)); }

 private:
  Graph graph_;
  Planner planner_;
  WeightStore weights_;
};

}  // namespace ck
