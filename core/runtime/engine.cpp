#include "runtime/engine.hpp"

#include "ops/validate.hpp"
#include "plan/backend_ops.hpp"

namespace ck {

Engine::Engine(Graph graph, std::shared_ptr<const WeightSource> weights, BackendSet backends)
    : graph_(std::move(graph)),
      ops_(ops_of(backends)),
      kernels_(std::move(backends)),
      weights_(std::move(weights)) {
  validate(graph_, ops_);
}

Plan Engine::plan(PlanOptions options) const { return make_plan(graph_, ops_, kernels_, std::move(options)); }

}  // namespace ck
