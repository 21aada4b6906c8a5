#include "runtime/weight_store.hpp"

#include "runtime/weight_loader.hpp"
#include "runtime/weight_placement.hpp"
#include "support/arithmetic.hpp"

namespace ck {

void WeightStore::borrow(Names names, WeightStore& lender) {
  borrowed_ = std::move(names);
  lender_ = &lender;
}

bool WeightStore::lacks(const Resident& resident) const {
  const Operand& operand = resident.operand;
  return operand.role == Role::weight && !loaded_.contains({operand.buffer, operand.dtype, resident.layout});
}

int64_t WeightStore::missing_bytes(const Plan& plan) const {
  int64_t total = 0;
  for (const Resident& resident : plan.residents) {
    const WeightStore& home = is_borrowed(resident.operand) ? *lender_ : *this;
    const std::lock_guard lock(home.mutex_);
    total += home.lacks(resident) ? resident.bytes : 0;
  }
  return total;
}

void WeightStore::load(const Plan& plan, const Workers& workers) {
  std::vector<const Resident*> own;
  std::vector<const Resident*> borrowed;
  for (const Resident& resident : plan.residents)
    (is_borrowed(resident.operand) ? borrowed : own).push_back(&resident);
  if (!borrowed.empty()) lender_->load(plan, std::move(borrowed), workers);
  load(plan, std::move(own), workers);
}

void WeightStore::load(const Plan& plan, std::vector<const Resident*> wanted, const Workers& workers) {
  const std::lock_guard lock(mutex_);
  std::erase_if(wanted, [&](const Resident* resident) { return !lacks(*resident); });
  if (wanted.empty()) return;
  const BufferIndex buffers(plan.graph);
  std::vector<WeightToLoad> weights;
  int64_t total = 0;
  for (const Resident* resident : wanted) {
    if (!source_) fail(Remedy::give_weights, "the model has no checkpoint");
    const Buffer& buffer = buffers.at(resident->operand.buffer);
    source_->check(buffer, resident->operand.shape);
    weights.push_back({&buffer, resident, total});
    total += round_up(resident->bytes, MemoryPlan::alignment);
  }

  Pages pages(total, Pages::Size::huge);
  place_weights(plan, weights, pages.data(), workers.team());
  std::byte* const arena = arenas_.emplace_back(std::move(pages)).data();
  load_weights(*source_, weights, arena, workers, [&](const WeightToLoad& weight) {
    const Resident& resident = *weight.resident;
    loaded_[{resident.operand.buffer, resident.operand.dtype, resident.layout}] = arena + weight.offset;
  });
}

std::byte* WeightStore::find(const Operand& weight, const ck_layout* layout) const {
  if (is_borrowed(weight)) return lender_->find(weight, layout);
  const std::lock_guard lock(mutex_);
  return loaded_.at({weight.buffer, weight.dtype, layout});
}

}  // namespace ck
