#pragma once

#include <memory>

#include "plan/paging.hpp"
#include "plan/plan.hpp"
#include "runtime/disuse_warning.hpp"

namespace ck {

/// The ops and kernels of a set of backends. Its plans point into it. Safe to share among threads.
class Planner {
 public:
  explicit Planner(BackendSet backends);

  const OpRegistry& ops() const { return ops_; }
  const BackendSet& backends() const { return kernels_.backends(); }
  /// Whoever runs the plans tells it of them.
  DisuseWarning& disuse() const { return *disuse_; }

  /// For all later plans. See PlanOptions::tables.
  void add_table(const std::string& weight, OpenTable open) { tables_[weight] = std::move(open); }

  /// The graph must be valid.
  Plan plan(const Graph& graph, PlanOptions options) const;
  /// The same for another form of `original`. If the preferred backend gets no node, the plan also says what
  /// was declined of the original's state, as a kernel for `attention` never meets the paged form.
  Plan plan_form(const Graph& form, const Graph& original, PlanOptions options) const;
  std::optional<PagedGraph> paged_form(const Graph& graph) const {
    return ck::paged_form(graph, ops_, kernels_);
  }
  std::optional<PagedGraph> slotted_form(const Graph& graph) const {
    return ck::slotted_form(graph, ops_, kernels_);
  }
  /// One op, whose arguments get no place: see Program::set_argument().
  Plan plan(OpInstance op, int threads) const;

 private:
  OpRegistry ops_;
  KernelTable kernels_;
  ByName<OpenTable> tables_;
  std::unique_ptr<DisuseWarning> disuse_;
};

}  // namespace ck
