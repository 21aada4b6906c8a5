#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "ir/weight_source.hpp"
#include "plan/plan.hpp"
#include "runtime/pages.hpp"
#include "runtime/workers.hpp"

namespace ck {

/// Weights in memory, once for each dtype and layout that a kernel has asked for. Safe to share among
/// threads.
class WeightStore {
 public:
  using Names = std::set<std::string, std::less<>>;

  /// `source` may be null for a graph without weights.
  explicit WeightStore(std::shared_ptr<const WeightSource> source) : source_(std::move(source)) {}

  /// These weights are loaded into `lender`, and found there. It must come before all that follows.
  void borrow(Names names, WeightStore& lender);

  /// What load() would allocate.
  int64_t missing_bytes(const Plan& plan) const;
  /// Reads and packs those of the plan's weights that are not here yet, in the order of their use.
  void load(const Plan& plan, const Workers& workers);
  std::byte* find(const Operand& weight, const ck_layout* layout) const;

 private:
  bool is_borrowed(const Operand& weight) const { return borrowed_.contains(weight.buffer); }
  bool lacks(const Resident& resident) const;
  void load(const Plan& plan, std::vector<const Resident*> wanted, const Workers& workers);

  std::shared_ptr<const WeightSource> source_;
  Names borrowed_;
  WeightStore* lender_ = nullptr;
  mutable std::mutex mutex_;
  std::vector<Pages> arenas_;
  /// A backward step may take a weight in a wider dtype than the others do.
  std::map<std::tuple<std::string, DType, const ck_layout*>, std::byte*> loaded_;
};

}  // namespace ck
