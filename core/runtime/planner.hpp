#pragma once

#include "plan/paging.hpp"
#include "plan/plan.hpp"

namespace ck {

/// The ops and kernels of a set of backends. Its plans point into it. Safe to share among threads.
class Planner {
 public:
  explicit Planner(BackendSet backends);

  const OpRegistry& ops() const { return ops_; }
  const BackendSet& backends() const { return kernels_.backends(); }

  /// For all later plans. See PlanOptions::tables.
  void add_table(const std::string& weight, OpenTable open) { tables_[weight] = std::move(open); }

  /// The graph must be valid.
  Plan plan(const Graph& graph, PlanOptions options) const;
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
};

}  // namespace ck
