#include "runtime/runner.hpp"

#include <algorithm>
#include <vector>

namespace ck {

Runner::State::State(const Operand& operand, const ck_layout* in_layout)
    : dtype(operand.dtype),
      layout(in_layout),
      bytes(stored_bytes(operand, layout)),
      pages(bytes, Pages::Size::small) {}

Runner::Runner(Workers workers, size_t spare_programs)
    : workers_(std::move(workers)), spare_programs_(spare_programs) {}

PlanOptions Runner::plan_options(Lowering lowering) const {
  PlanOptions options{std::move(lowering), threads()};
  for (const auto& [name, buffer] : state_) options.state[name] = buffer.layout;
  return options;
}

int64_t Runner::missing_state_bytes(const Plan& plan) const {
  int64_t total = 0;
  for (const auto& [operand, layout, bytes] : plan.residents)
    total += is_updated(operand.role) && !state_.contains(operand.buffer) ? bytes : 0;
  return total;
}

int64_t Runner::missing_arena_bytes(const Plan& plan) const {
  const int64_t needed = Program::arena_bytes(plan, threads());
  return needed > arena_bytes_ ? needed : 0;
}

std::shared_ptr<Program> Runner::find(std::string_view key) {
  const auto found = programs_.find(key);
  if (found == programs_.end()) return nullptr;
  found->second.last_use = ++uses_;
  return found->second.program;
}

std::shared_ptr<Program> Runner::add(std::string key, Plan plan, const Lender& lender) {
  drop_spare_programs();
  fit_arena(Program::arena_bytes(plan, threads()));
  const auto find_resident = [&](const Operand& operand, const ck_layout* layout) -> Program::Address {
    if (std::byte* lent = lender ? lender(operand, layout) : nullptr) return {lent};
    State& own = state_.try_emplace(operand.buffer, operand, layout).first->second;
    return {own.pages.data(), &own.peak};
  };
  const auto program = std::make_shared<Program>(std::move(plan), find_resident, workers_);
  program->move_to(arena_.data());
  return programs_.try_emplace(std::move(key), Kept{program, ++uses_}).first->second.program;
}

void Runner::drop_spare_programs() {
  std::vector<int64_t> last_uses;
  const auto is_spare = [](const Kept& kept) { return kept.program.use_count() == 1; };
  for (const auto& [key, kept] : programs_) {
    if (is_spare(kept)) last_uses.push_back(kept.last_use);
  }
  if (last_uses.size() <= spare_programs_) return;
  const auto newest_dropped = last_uses.end() - 1 - static_cast<ptrdiff_t>(spare_programs_);
  std::ranges::nth_element(last_uses, newest_dropped);
  std::erase_if(programs_, [&](const auto& entry) {
    return is_spare(entry.second) && entry.second.last_use <= *newest_dropped;
  });
}

// The old arena goes only once the new one is there, so after a failure every program still runs.
void Runner::fit_arena(int64_t at_least) {
  int64_t bytes = at_least;
  for (const auto& [key, kept] : programs_)
    bytes = std::max(bytes, Program::arena_bytes(kept.program->plan(), threads()));
  if (bytes == arena_bytes_) return;
  arena_ = Pages(bytes, Pages::Size::huge);
  arena_bytes_ = bytes;
  for (const auto& [key, kept] : programs_) kept.program->move_to(arena_.data());
}

void Runner::run(Program& program, size_t first_node) {
  program.run(first_node, program.plan().nodes.size());
  if (profile_ != nullptr) profile_->record(program);
}

std::span<std::byte> Runner::state(std::string_view buffer) const {
  const auto found = state_.find(buffer);
  if (found == state_.end()) return {};
  return {found->second.pages.data(), static_cast<size_t>(found->second.bytes)};
}

void Runner::zero_state() {
  for (auto& [name, buffer] : state_) buffer.pages.zero();
}

bool Runner::has_narrow_state() const {
  return std::ranges::any_of(state_, [](const auto& entry) { return is_narrow(entry.second.dtype); });
}

bool Runner::state_is_too_narrow() const {
  return std::ranges::any_of(state_, [](const auto& entry) { return entry.second.peak.is_beyond_fp16(); });
}

void Runner::clear() {
  programs_.clear();
  state_.clear();
}

}  // namespace ck
