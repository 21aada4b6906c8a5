#pragma once

#include <map>
#include <memory>

#include "conformance/cases/inputs.hpp"
#include "conformance/harness/guarded.hpp"
#include "plan/kernel_choice.hpp"

namespace ck::conformance {

/// The two ways in which each case is run. They differ in all that must not change a kernel's bits.
enum class Style {
  /// The largest calls, in order. Buffers end at a guard, and scratch starts as NaN.
  orderly,
  /// Loops cut at random and called in any order. Buffers start at a guard, and scratch holds large numbers.
  scattered,
};

/// Runs kernels as the executor does, but in guarded memory and checking each call. It keeps the
/// state buffers from one step to the next. Only for use inside isolated().
class Rig {
 public:
  Rig(Style style, Random& random) : style_(style), random_(random) {}

  /// For each argument: the values of an output or of row-major state. Empty for the others.
  std::vector<Values> run(const ck_kernel& kernel, const KernelPlan& plan, const OpInstance& op,
                          const Inputs& inputs);

 private:
  Style style_;
  Random& random_;
  ByName<std::shared_ptr<Guarded>> state_;
};

/// Such as "out[2, 17]".
std::string describe_element(const Operand& operand, int64_t index);

}  // namespace ck::conformance
