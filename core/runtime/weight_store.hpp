#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "ir/weight_source.hpp"
#include "plan/plan.hpp"
#include "runtime/pages.hpp"
#include "runtime/workers.hpp"

namespace ck {

/// Weights in memory, once for each layout that a kernel has asked for. Safe to share among threads.
class WeightStore {
 public:
  /// `source` may be null for a graph without weights.
  explicit WeightStore(std::shared_ptr<const WeightSource> source) : source_(std::move(source)) {}

  /// Reads and packs those of the plan's weights that are not here yet, in the order of their use.
  void load(const Plan& plan, Workers& workers);
  std::byte* find(const std::string& buffer, const ck_layout* layout) const;

 private:
  std::shared_ptr<const WeightSource> source_;
  mutable std::mutex mutex_;
  std::vector<Pages> arenas_;
  std::map<std::pair<std::string, const ck_layout*>, std::byte*> loaded_;
};

}  // namespace ck
