#pragma once

#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace ck {

/// What some plans give to one backend.
class BackendUse {
 public:
  /// The backend must outlive this.
  explicit BackendUse(const Backend& backend) : backend_(backend) {}

  void add(const Plan& plan);

  int64_t nodes() const { return nodes_; }
  /// Why it has none: its kernels' refusals, or that no node has their ops.
  std::string cause_of_disuse() const;

 private:
  void add_refusals(const std::vector<std::string>& declined);

  const Backend& backend_;
  int64_t nodes_ = 0;
  std::vector<std::string> refusals_;
};

}  // namespace ck
