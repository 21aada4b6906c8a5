#include "runtime/engine.hpp"

#include "ops/validate.hpp"

namespace ck {

Engine::Engine(Graph graph, std::shared_ptr<const WeightSource> weights, BackendSet backends)
    : graph_(std::move(graph)), planner_(std::move(backends)), weights_(std::move(weights)) {
  validate(graph_, planner_.ops());
}

}  // namespace ck
