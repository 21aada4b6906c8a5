#include "runtime/engine.hpp"

#include "ops/tables.hpp"
#include "ops/validate.hpp"
#include "support/error.hpp"

namespace ck {

Engine::Engine(Graph graph, const std::shared_ptr<const WeightSource>& weights, BackendSet backends)
    : graph_(std::move(graph)), planner_(std::move(backends)), weights_(weights) {
  validate(graph_, planner_.ops());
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

}  // namespace ck
