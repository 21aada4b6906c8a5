#include "runtime/weight_store.hpp"

#include <algorithm>
#include <atomic>
#include <memory>

#include "ops/abi_node.hpp"
#include "support/arithmetic.hpp"
#include "support/progress.hpp"

namespace ck {
namespace {

// Rows pass through a buffer that stays in cache, so the original is never in memory whole.
constexpr int64_t bytes_per_read = 128 << 10;
// A row of a stack is a whole matrix. Then not every thread can have a buffer.
constexpr int64_t max_staging_bytes = 64 << 20;

Operand first_rows(Operand operand, int64_t rows) {
  operand.shape[0] = rows;
  return operand;
}

void load_weight(const Resident& weight, const RowReader& read, std::byte* target, const Workers& workers) {
  const ck_layout* layout = weight.layout;
  const int64_t rows = weight.operand.shape[0];
  const int64_t row_bytes = weight.operand.bytes() / rows;
  const int64_t band_rows = layout == nullptr ? 1 : std::min(layout->band_rows, rows);
  const int64_t band_bytes = stored_bytes(first_rows(weight.operand, band_rows), layout);
  const int64_t rows_per_read = round_up(ceil_div(bytes_per_read, row_bytes), band_rows);

  const int64_t staging_bytes =
      layout == nullptr ? 0 : round_up(rows_per_read * row_bytes, MemoryPlan::alignment);
  const int64_t readers = layout == nullptr
                              ? workers.count()
                              : std::clamp<int64_t>(max_staging_bytes / staging_bytes, 1, workers.count());
  const auto buffers = std::make_unique_for_overwrite<std::byte[]>(readers * staging_bytes);

  std::atomic<int64_t> next_row = 0;
  const auto work = [&](int worker) {
    if (worker >= readers) return;
    std::byte* const staging = buffers.get() + worker * staging_bytes;
    for (int64_t first = 0; (first = next_row.fetch_add(rows_per_read)) < rows;) {
      const int64_t count = std::min(rows_per_read, rows - first);
      read(first, count, layout == nullptr ? target + first * row_bytes : staging);
      for (int64_t row = 0; layout != nullptr && row < count; row += band_rows) {
        const Operand band = first_rows(weight.operand, std::min(band_rows, count - row));
        const ck_tensor tensor = to_abi(band, staging + row * row_bytes);
        layout->pack(&tensor, target + (first + row) / band_rows * band_bytes);
      }
    }
  };
  if (rows <= rows_per_read) return work(0);
  workers.run(work);
}

}  // namespace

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
  if (!borrowed.empty()) lender_->load(plan.graph, std::move(borrowed), workers);
  load(plan.graph, std::move(own), workers);
}

void WeightStore::load(const Graph& graph, std::vector<const Resident*> wanted, const Workers& workers) {
  const std::lock_guard lock(mutex_);
  std::erase_if(wanted, [&](const Resident* resident) { return !lacks(*resident); });
  if (wanted.empty()) return;
  const BufferIndex buffers(graph);
  int64_t total = 0;
  for (const Resident* weight : wanted) {
    const Operand& operand = weight->operand;
    if (!source_) fail(Remedy::give_weights, "the model has no checkpoint");
    source_->check(buffers.at(operand.buffer), operand.shape);
    total += round_up(weight->bytes, MemoryPlan::alignment);
  }

  std::byte* const arena = arenas_.emplace_back(total, Pages::Size::huge).data();
  Progress progress("Loading weights", total, Progress::Unit::bytes);
  int64_t offset = 0;
  for (const Resident* weight : wanted) {
    const Operand& operand = weight->operand;
    load_weight(*weight, source_->open(buffers.at(operand.buffer), operand.shape), arena + offset, workers);
    loaded_[{operand.buffer, operand.dtype, weight->layout}] = arena + offset;
    offset += round_up(weight->bytes, MemoryPlan::alignment);
    progress.update(offset);
  }
}

std::byte* WeightStore::find(const Operand& weight, const ck_layout* layout) const {
  if (is_borrowed(weight)) return lender_->find(weight, layout);
  const std::lock_guard lock(mutex_);
  return loaded_.at({weight.buffer, weight.dtype, layout});
}

}  // namespace ck
