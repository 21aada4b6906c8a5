#include "runtime/program.hpp"

namespace ck {

Program::Program(Plan plan, const FindResident& find_resident, Workers& workers)
    : plan_(std::move(plan)),
      activations_(plan_.memory.total(Arena::activations), Pages::Size::huge),
      executor_(plan_, bind(find_resident), workers) {}

std::vector<const ck_node*> Program::bind(const FindResident& find_resident) {
  std::vector<const ck_node*> bound;
  for (size_t i = 0; i < plan_.nodes.size(); ++i) {
    const PlannedNode& planned = plan_.nodes[i];
    AbiNode& node = nodes_.emplace_back(planned.op);
    for (size_t arg = 0; arg < planned.op.operands.size(); ++arg) {
      if (!planned.op.operands[arg]) continue;
      const Operand& operand = *planned.op.operands[arg];
      std::byte* data = is_resident(operand.role) ? find_resident(operand, planned.kernel.plan.layouts[arg])
                                                  : buffer(operand.buffer).data();
      node.set_data(arg, data);
      if (const char axis = planned.op.spec->args[arg].indexes; axis != 0) {
        index_checks_.push_back({as_span<const int32_t>(buffer(operand.buffer)), planned.op.extents.at(axis),
                                 &operand.buffer, &plan_.graph.nodes[i]});
      }
    }
    bound.push_back(node.get());
  }
  return bound;
}

std::span<std::byte> Program::buffer(std::string_view name) const {
  const auto found = plan_.memory.buffers.find(name);
  if (found == plan_.memory.buffers.end() || found->second.arena != Arena::activations) return {};
  return {activations_.data() + found->second.offset, static_cast<size_t>(found->second.bytes)};
}

void Program::run(size_t first_node, size_t end_node) {
  if (first_node == 0) check_indices();
  executor_.run(first_node, end_node);
}

void Program::check_indices() const {
  for (const IndexCheck& check : index_checks_) {
    for (const int32_t index : check.indices) {
      if (index < 0 || index >= check.limit) {
        fail("input '{}' holds {}, but node '{}' takes 0 to {}", *check.buffer, index, check.node->name,
             check.limit - 1);
      }
    }
  }
}

}  // namespace ck
