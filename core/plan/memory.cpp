#include "plan/memory.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "support/arithmetic.hpp"

namespace ck {
namespace {

// Far above any machine, and low enough that sums of arenas and of scratch cannot overflow.
constexpr int64_t max_arena_bytes = int64_t{1} << 56;

/// Hands out the lowest gap that fits, and takes ranges back. Gaps are few, however many ranges are taken.
class FirstFit {
 public:
  int64_t take(int64_t bytes) {
    bytes = round_up(bytes, MemoryPlan::alignment);
    const auto fits = [bytes](const auto& gap) { return gap.second - gap.first >= bytes; };
    const auto [start, end] = *std::ranges::find_if(gaps_, fits);
    gaps_.erase(start);
    if (start + bytes < end) gaps_[start + bytes] = end;
    peak_ = std::max(peak_, start + bytes);
    return start;
  }

  void release(const Placement& range) {
    int64_t end = range.offset + round_up(range.bytes, MemoryPlan::alignment);
    if (const auto next = gaps_.extract(end)) end = next.mapped();
    const auto after = gaps_.lower_bound(range.offset);
    const bool joins = after != gaps_.begin() && std::prev(after)->second == range.offset;
    gaps_[joins ? std::prev(after)->first : range.offset] = end;
  }

  int64_t peak() const { return peak_; }

 private:
  /// The start and the end of each.
  std::map<int64_t, int64_t> gaps_{{0, std::numeric_limits<int64_t>::max()}};
  int64_t peak_ = 0;
};

Arena resident_arena(Role role) {
  if (role == Role::weight) return Arena::weights;
  return role == Role::grad ? Arena::grads : Arena::state;
}

void place_residents(Plan& plan) {
  std::set<std::pair<std::string_view, const ck_layout*>> placed;
  for (const PlannedNode& planned : plan.nodes) {
    for (size_t i = 0; i < planned.op.operands.size(); ++i) {
      const std::optional<Operand>& operand = planned.op.operands[i];
      const ck_layout* layout = planned.kernel.plan.layouts[i];
      if (planned.unloaded.contains(i)) {
        plan.memory.buffers.emplace(operand->buffer,
                                    Placement{Arena::weights, plan.memory.total(Arena::weights), 0});
        continue;
      }
      if (!operand || !is_resident(operand->role) || !placed.emplace(operand->buffer, layout).second)
        continue;
      const Arena arena = resident_arena(operand->role);
      const int64_t bytes = stored_bytes(*operand, layout);
      int64_t& total = plan.memory.total(arena);
      plan.residents.push_back({*operand, layout, bytes});
      plan.memory.buffers.emplace(operand->buffer, Placement{arena, total, bytes});
      total += round_up(bytes, MemoryPlan::alignment);
      if (total > max_arena_bytes) fail("the weights or the state are over the limit of 64 PiB");
    }
  }
}

void place_activations(Plan& plan) {
  FirstFit arena;
  const auto place = [&](const std::string& name, int64_t bytes) {
    plan.memory.buffers[name] = {Arena::activations, arena.take(bytes), bytes};
  };
  // Inputs and outputs are never released, so the caller can fill and read them around a step.
  for (const Buffer& buffer : plan.graph.buffers) {
    if (buffer.role == Role::input) {
      place(buffer.name, byte_size(buffer.dtype, element_count(plan.graph.shape_of(buffer))));
    }
  }
  ByName<const PlannedNode*> last_use;
  for (const PlannedNode& planned : plan.nodes) {
    for (const auto& operand : planned.op.operands) {
      if (operand && operand->role == Role::activation) last_use[operand->buffer] = &planned;
    }
  }
  for (const PlannedNode& planned : plan.nodes) {
    planned.op.for_each(Direction::out, [&](const Operand& out) { place(out.buffer, out.bytes()); });
    for (const auto& operand : planned.op.operands) {
      if (operand && operand->role == Role::activation && last_use[operand->buffer] == &planned) {
        arena.release(plan.memory.buffers.at(operand->buffer));
        last_use[operand->buffer] = nullptr;  // The node may bind it twice.
      }
    }
  }
  plan.memory.total(Arena::activations) = arena.peak();
}

}  // namespace

void plan_memory(Plan& plan) {
  place_residents(plan);
  place_activations(plan);
}

}  // namespace ck
