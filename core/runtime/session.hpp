#pragma once

#include <memory>

#include "runtime/engine.hpp"
#include "runtime/profile.hpp"

namespace ck {

/// One user of an engine, with threads and state of its own. The engine must outlive it.
class Session {
 public:
  /// 0 threads asks for the default count. `dimensions` holds for every step, as that of the state must.
  Session(Engine& engine, int threads, ByName<int64_t> dimensions = {});

  const Graph& graph() const { return engine_.graph(); }
  int threads() const { return workers_.count(); }

  /// Loads nothing.
  Plan plan(Lowering lowering) const;
  /// Plans, loads what weights are missing, and binds. The program must not outlive the session.
  std::unique_ptr<Program> compile(Lowering lowering);
  void run(Program& program);

  /// The step that takes these inputs: the dimensions `tokens` and `output_tokens` follow their shapes.
  Lowering lowering_for(const ByName<Tensor>& inputs) const;
  /// Runs that step, of any graph. A missing `positions` input counts from 0. The results are
  /// the outputs, and the gradients of the weights summed over the session's steps. The step is planned
  /// again only if its dimensions differ from the last call's.
  ByName<Tensor> evaluate(const ByName<Tensor>& inputs);

  /// From now on every run is added to `profile`, unless that is null.
  void profile_into(Profile* profile) { profile_ = profile; }

 private:
  int64_t missing_state_bytes(const Plan& plan) const;
  void allocate_state(const Plan& plan);
  Program& program_for(const ByName<Tensor>& inputs);

  Engine& engine_;
  Workers workers_;
  ByName<int64_t> dimensions_;
  StateLayouts state_layouts_;
  ByName<Pages> state_;
  std::unique_ptr<Program> evaluated_;
  ByName<int64_t> evaluated_dimensions_;
  Profile* profile_ = nullptr;
};

}  // namespace ck
