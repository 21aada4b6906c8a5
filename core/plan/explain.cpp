#include "plan/plan.hpp"

namespace ck {
namespace {

std::string explain_node(const Node& node, const PlannedNode& planned, const BufferIndex& buffers) {
  std::string text = fmt::format("{}: {}{} on {}\n", node.name,
                                 (node.flags & fused_flag) != 0 ? "fused " : "", node.op, node.kernel);
  for (const std::string& pass : planned.passes) text += fmt::format("    {}\n", pass);
  text += fmt::format("    loops: {}\n", planned.loops.describe(planned.op.spec->loops));
  for (size_t i = 0; i < planned.op.operands.size(); ++i) {
    const std::optional<Operand>& operand = planned.op.operands[i];
    if (!operand || !is_resident(operand->role) || operand->shape.size() == 1) continue;
    const ck_layout* layout = planned.kernel.plan.layouts[i];
    const char* form = layout == nullptr ? "row-major" : layout->name;
    text += fmt::format("    {}: {} {}, {}\n", planned.op.spec->args[i].name, name_of(operand->dtype),
                        describe(operand->shape),
                        planned.unloaded.contains(i) ? "not loaded: rows are read as needed" : form);
    const std::string& note = buffers.at(operand->buffer).note;
    if (!note.empty()) text += fmt::format("        {}\n", note);
  }
  for (const std::string& refusal : planned.kernel.declined)
    text += fmt::format("    declined: {}\n", refusal);
  for (const std::string& name : planned.kernel.outranked) text += fmt::format("    outranked: {}\n", name);
  return text;
}

}  // namespace

std::string explain(const Plan& plan) {
  std::string text = fmt::format("# {}: {} nodes", name_of(*plan.graph.mode), plan.nodes.size());
  for (size_t arena = 0; arena < arena_names.size(); ++arena) {
    text += fmt::format(", {} {}", arena_names[arena], format_bytes(plan.memory.totals[arena]));
  }
  text += '\n';
  const BufferIndex buffers(plan.graph);
  for (size_t i = 0; i < plan.nodes.size(); ++i)
    text += explain_node(plan.graph.nodes[i], plan.nodes[i], buffers);
  return text;
}

}  // namespace ck
