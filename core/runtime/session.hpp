#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "runtime/engine.hpp"
#include "runtime/input_history.hpp"
#include "runtime/runner.hpp"

namespace ck {

/// An engine's graph on a runner of its own. The engine must outlive it.
class Session {
 public:
  /// 0 threads asks for the default count. `dimensions` holds for every step, as that of the state must.
  Session(Engine& engine, int threads, ByName<int64_t> dimensions = {});

  const Graph& graph() const { return engine_.graph(); }
  Engine& engine() const { return engine_; }
  int threads() const { return runner_.threads(); }
  const Workers& workers() const { return runner_.workers(); }

  /// Plans from another form of the engine's graph, such as the paged one. Only before the first compile().
  /// `snapshot_bytes` is the part of its state that is for snapshots.
  void use_form(Graph form, int64_t snapshot_bytes = 0);

  /// Loads nothing.
  Plan plan(Lowering lowering) const;
  /// The runner's program for this step. If it has none: plans, loads what weights are missing, and binds.
  std::shared_ptr<Program> compile(const Lowering& lowering);
  /// False if the state has proved too narrow. Then call widen_state(), and run all steps again.
  [[nodiscard]] bool run(Program& program);
  /// Starts again with empty state, whose keys and values are fp32. Nobody may still hold a program.
  void widen_state();
  void zero_state() { runner_.zero_state(); }
  std::span<std::byte> state(std::string_view buffer) { return runner_.state(buffer); }

  /// The step that takes these inputs: the dimensions `tokens` and `output_tokens` follow their shapes.
  Lowering lowering_for(const ByName<Tensor>& inputs) const;
  /// Runs that step, of any graph, and widens the state if need be. A missing `positions` input counts
  /// from 0, and missing `lengths` reach to the last position. The results are the outputs, and the gradients
  /// of the weights summed over the session's steps.
  ByName<Tensor> evaluate(const ByName<Tensor>& inputs);

  /// From now on every run is added to `profile`, unless that is null.
  void profile_into(Profile* profile) { runner_.profile_into(profile); }

 private:
  std::shared_ptr<Program> run_on(const ByName<Tensor>& inputs);
  void repeat_steps();

  Engine& engine_;
  ByName<int64_t> dimensions_;
  Runner runner_;
  /// In place of the engine's graph: a paged form, or one whose state is widened.
  std::optional<Graph> form_;
  int64_t snapshot_bytes_ = 0;
  bool is_widened_ = false;
  InputHistory evaluated_;
  /// The steps of evaluate() that widened state still lacks.
  std::deque<ByName<Tensor>> to_repeat_;
  /// In bytes. Asking the system takes longer than a small step does.
  int64_t results_that_fit_ = 0;
};

}  // namespace ck
