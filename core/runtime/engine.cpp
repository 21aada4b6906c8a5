#include "runtime/engine.hpp"

#include "ops/column_weights.hpp"
#include "ops/tables.hpp"
#include "ops/validate.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

std::shared_ptr<const WeightSource> source_for(const Graph& graph, const OpRegistry& ops,
                                               const std::shared_ptr<const WeightSource>& weights) {
  validate(graph, ops);
  return with_weighted_columns(graph, weights);
}

}  // namespace

Engine::Engine(Graph graph, const std::shared_ptr<const WeightSource>& weights, BackendSet backends)
    : graph_(std::move(graph)),
      planner_(std::move(backends)),
      weights_(source_for(graph_, planner_.ops(), weights)) {
  const BufferIndex buffers(graph_);
  for (const std::string& name : large_tables(graph_, planner_.ops())) {
    const Buffer& table = buffers.at(name);
    if (weights && !weights->reads_in_place(table)) continue;
    planner_.add_table(name, [weights, table, shape = graph_.shape_of(table)] {
      if (!weights) fail(Remedy::give_weights, "the model has no checkpoint");
      return weights->open(table, shape);
    });
  }
}

void Engine::share_weights_of(Engine& base) {
  const BufferIndex theirs(base.graph_);
  WeightStore::Names alike;
  for (const Buffer& buffer : graph_.buffers) {
    const Buffer* other = theirs.find(buffer.name);
    if (buffer.role != Role::weight || reads_adapter(buffer) || other == nullptr) continue;
    if (*other == buffer && base.graph_.shape_of(*other) == graph_.shape_of(buffer))
      alike.insert(buffer.name);
  }
  weights_.borrow(std::move(alike), base.weights_);
}

}  // namespace ck
