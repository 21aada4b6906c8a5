#include "plan/memory.hpp"

#include <map>
#include <set>

#include "support/arithmetic.hpp"

namespace ck {
namespace {

/// Hands out the lowest gap that fits, and takes ranges back.
class FirstFit {
 public:
  int64_t take(int64_t bytes) {
    int64_t offset = 0;
    for (const auto& [start, end] : taken_) {
      if (start - offset >= bytes) break;
      offset = end;
    }
    taken_[offset] = offset + bytes;
    peak_ = std::max(peak_, offset + bytes);
    return offset;
  }
  void release(int64_t offset) { taken_.erase(offset); }
  int64_t peak() const { return peak_; }

 private:
  std::map<int64_t, int64_t> taken_;
  int64_t peak_ = 0;
};

Arena resident_arena(Role role) {
  if (role == Role::weight) return Arena::weights;
  return role == Role::grad ? Arena::grads : Arena::state;
}

void place_residents(Plan& plan) {
  std::set<std::pair<std::string_view, const ck_layout*>> placed;
  for (const Step& step : plan.steps) {
    for (size_t i = 0; i < step.op.operands.size(); ++i) {
      const std::optional<Operand>& operand = step.op.operands[i];
      const ck_layout* layout = step.kernel.plan.layouts[i];
      if (!operand || !is_resident(operand->role) || !placed.emplace(operand->buffer, layout).second)
        continue;
      const Arena arena = resident_arena(operand->role);
      const int64_t bytes = stored_bytes(*operand, layout);
      int64_t& total = plan.memory.total(arena);
      plan.residents.push_back({*operand, layout, bytes});
      plan.memory.buffers.emplace(operand->buffer, Placement{arena, total, bytes});
      total += round_up(bytes, MemoryPlan::alignment);
    }
  }
}

void place_activations(Plan& plan) {
  FirstFit arena;
  const auto place = [&](const std::string& name, int64_t bytes) {
    plan.memory.buffers[name] = {Arena::activations, arena.take(round_up(bytes, MemoryPlan::alignment)),
                                 bytes};
  };
  // Inputs and outputs are never released, so the caller can fill and read them around a step.
  for (const Buffer& buffer : plan.graph.buffers) {
    if (buffer.role == Role::input) {
      place(buffer.name, byte_size(buffer.dtype, element_count(plan.graph.shape_of(buffer))));
    }
  }
  ByName<const Step*> last_use;
  for (const Step& step : plan.steps) {
    for (const auto& operand : step.op.operands) {
      if (operand && operand->role == Role::activation) last_use[operand->buffer] = &step;
    }
  }
  for (const Step& step : plan.steps) {
    step.op.for_each(Direction::out, [&](const Operand& out) { place(out.buffer, out.bytes()); });
    for (const auto& operand : step.op.operands) {
      if (operand && operand->role == Role::activation && last_use[operand->buffer] == &step) {
        arena.release(plan.memory.buffers[operand->buffer].offset);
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
