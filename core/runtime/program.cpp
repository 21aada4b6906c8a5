#include "runtime/program.hpp"

#include <algorithm>

#include "support/arithmetic.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

int64_t scratch_offset(const Plan& plan) { return round_up(plan.memory.total(Arena::activations), 4096); }

}  // namespace

Program::Program(Plan plan, const FindResident& find_resident, const Workers& workers)
    : plan_(std::move(plan)), executor_(plan_, bind(find_resident), workers) {}

int64_t Program::arena_bytes(const Plan& plan, int threads) {
  return scratch_offset(plan) + plan.shared_bytes + threads * plan.workspace_bytes;
}

std::vector<const BoundNode*> Program::bind(const FindResident& find_resident) {
  std::vector<const BoundNode*> bound;
  for (size_t i = 0; i < plan_.nodes.size(); ++i) {
    const OpInstance& op = plan_.nodes[i].op;
    BoundNode& node = nodes_.emplace_back(op);
    bound.push_back(&node);
    for (size_t arg = 0; arg < op.operands.size(); ++arg) {
      if (!op.operands[arg] || !plan_.memory.buffers.contains(op.operands[arg]->buffer)) continue;
      const Operand& operand = *op.operands[arg];
      const ArgSpec& spec = op.spec->args[arg];
      if (!is_resident(operand.role)) {
        activations_.push_back({i, arg, place_of(operand.buffer)});
        if (spec.indexes != 0) add_index_check({activations_.back(), op.extents.at(spec.indexes)});
        continue;
      }
      if (plan_.nodes[i].unloaded.contains(arg)) {
        tables_.emplace_back(plan_.nodes[i].unloaded.at(arg)(), node.abi, arg);
        continue;
      }
      const auto [data, peak] = find_resident(operand, plan_.nodes[i].kernel.plan.layouts[arg]);
      node.abi.set_data(arg, data);
      if (peak != nullptr && spec.stores && is_narrow(operand.dtype)) {
        const auto elements = static_cast<size_t>(element_count(op.operands[*spec.stores]->shape));
        node.watches.push_back({*spec.stores, elements, peak});
      }
    }
  }
  return bound;
}

// Every layer reads the same page table, and once is enough.
void Program::add_index_check(const IndexCheck& check) {
  const auto is_same = [&](const IndexCheck& other) {
    return other.indices.place.offset == check.indices.place.offset && other.limit == check.limit;
  };
  if (std::ranges::none_of(index_checks_, is_same)) index_checks_.push_back(check);
}

void Program::move_to(std::byte* arena) {
  arena_ = arena;
  for (const auto& [node, arg, place] : activations_) nodes_[node].abi.set_data(arg, buffer(place).data());
}

Placement Program::place_of(std::string_view name) const {
  const auto found = plan_.memory.buffers.find(name);
  if (found == plan_.memory.buffers.end() || found->second.arena != Arena::activations) return {};
  return found->second;
}

void Program::run(size_t first_node, size_t end_node) {
  if (first_node == 0) check_indices();
  executor_.run(first_node, end_node, arena_ + scratch_offset(plan_));
  for (UnloadedTable& table : tables_) table.check();
}

void Program::check_indices() const {
  for (const auto& [indices, limit] : index_checks_) {
    const auto& [node, arg, place] = indices;
    for (const int32_t index : as_span<const int32_t>(buffer(place))) {
      if (index < 0 || index >= limit) {
        fail("input '{}' holds {}, but node '{}' takes 0 to {}", plan_.nodes[node].op.operands[arg]->buffer,
             index, plan_.graph.nodes[node].name, limit - 1);
      }
    }
  }
}

}  // namespace ck
