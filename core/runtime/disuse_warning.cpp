#include "runtime/disuse_warning.hpp"

#include <exception>

#include "support/error.hpp"

namespace ck {

DisuseWarning::DisuseWarning(const BackendSet& backends) : backend_(backends.preferred) {
  if (backend_) use_.emplace(*backend_);
}

DisuseWarning::~DisuseWarning() {
  // A run that fails has something else to say.
  if (std::uncaught_exceptions() > 0) return;
  try {
    settle();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nobody is left to tell.
  }
}

void DisuseWarning::add(const Plan& plan) {
  const std::lock_guard lock(mutex_);
  if (!use_) return;
  has_plans_ = true;
  use_->add(plan);
  if (use_->nodes() > 0) use_.reset();
}

void DisuseWarning::add_whole_step(const Plan& plan) {
  add(plan);
  if (plan.graph.dimensions.contains(names::context)) {
    const std::lock_guard lock(mutex_);
    modes_.insert(*plan.graph.mode);
    if (!modes_.contains(Mode::prefill) || !modes_.contains(Mode::decode)) return;
  }
  settle();
}

void DisuseWarning::settle() {
  std::unique_lock lock(mutex_);
  if (!use_ || !has_plans_) return;
  const std::string cause = use_->cause_of_disuse();
  use_.reset();
  lock.unlock();
  warn("backend '{}' runs no node: {}", backend_->name, cause);
}

}  // namespace ck
