#pragma once

#include <memory>
#include <string>

#include "runtime/pages.hpp"
#include "runtime/profile.hpp"
#include "runtime/program.hpp"

namespace ck {

/// All that running plans takes, but for the weights: the workers, the programs, the one arena in which
/// those work, and the state. Generation, training, einsums and compat each run on one.
/// One thread uses it at a time. Its programs must not be used after its end.
class Runner {
 public:
  /// The address of a weight or state buffer that is kept elsewhere. Null leaves state to the runner.
  using Lender = std::function<std::byte*(const Operand&, const ck_layout*)>;

  /// A program is kept while someone holds it. So are the `spare_programs` of the rest that were used last.
  explicit Runner(Workers workers, size_t spare_programs = 0);

  const Workers& workers() const { return workers_; }
  int threads() const { return workers_.count(); }

  /// For a plan that suits these workers, and the layouts that the state has by now.
  PlanOptions plan_options(Lowering lowering) const;
  /// What add() would allocate: of state, if none is lent, and for the arena.
  int64_t missing_state_bytes(const Plan& plan) const;
  int64_t missing_arena_bytes(const Plan& plan) const;

  /// Null unless a program was added under this key, and is still kept.
  std::shared_ptr<Program> find(std::string_view key);
  /// The key must be new. This may move the arena, and what it held is then lost.
  std::shared_ptr<Program> add(std::string key, Plan plan, const Lender& lender = nullptr);

  /// Runs the program from `first_node` to its end.
  void run(Program& program, size_t first_node = 0);
  /// From now on every run is added to `profile`, unless that is null.
  void profile_into(Profile* profile) { profile_ = profile; }

  std::span<std::byte> state(std::string_view buffer) const;
  /// As it was before the first run.
  void zero_state();
  /// Whether any state has the range of fp16, and so may prove too narrow.
  bool has_narrow_state() const;
  /// Whether it has. The results of the run that showed it are wrong, and so is the state.
  bool state_is_too_narrow() const;
  /// Drops the state, and all programs with it. Nobody may still hold one.
  void clear();

 private:
  struct State {
    State(const Operand& operand, const ck_layout* in_layout);

    DType dtype;
    const ck_layout* layout;
    int64_t bytes;
    Pages pages;
    Peak peak;
  };
  struct Kept {
    std::shared_ptr<Program> program;
    int64_t last_use;
  };

  void drop_spare_programs();
  void fit_arena(int64_t at_least);

  Workers workers_;
  size_t spare_programs_;
  ByName<State> state_;
  Pages arena_;
  int64_t arena_bytes_ = 0;
  ByName<Kept> programs_;
  int64_t uses_ = 0;
  Profile* profile_ = nullptr;
};

}  // namespace ck
