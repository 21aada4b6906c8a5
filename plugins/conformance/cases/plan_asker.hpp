#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "plan/kernel_choice.hpp"

namespace ck::conformance {

/// Asks kernels for their tiles and blocks in child processes, as their `plan` may crash.
class PlanAsker {
 public:
  /// Empty if the kernel declines. A crash counts as tiles of 1, and is left for a case to report.
  std::optional<KernelPlan> ask(const ck_kernel& kernel, const OpInstance& op, const ck_host& host,
                                std::span<const ck_layout* const> offered);

  /// A process for each question would take longer than the cases. So one child goes through `questions`
  /// beforehand, and the next calls of ask(), which must be the same, get its answers.
  void rehearse(const std::function<void()>& questions);
  bool is_rehearsing() const { return rehearsing_; }

 private:
  bool rehearsing_ = false;
  std::deque<std::string> answers_;
};

}  // namespace ck::conformance
