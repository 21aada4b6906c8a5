#include "plan/plan.hpp"

namespace ck {
namespace {

std::string explain_step(const Node& node, const Step& step, const BufferIndex& buffers) {
  std::string text = fmt::format("{}: {}{} on {}\n", node.name,
                                 (node.flags & fused_flag) != 0 ? "fused " : "", node.op, node.kernel);
  for (const std::string& pass : step.passes) text += fmt::format("    {}\n", pass);
  text += fmt::format("    loops: {}\n", step.loops.describe(step.op.spec->loops));
  for (size_t i = 0; i < step.op.operands.size(); ++i) {
    const std::optional<Operand>& operand = step.op.operands[i];
    if (!operand || !is_resident(operand->role) || operand->shape.size() == 1) continue;
    const ck_layout* layout = step.kernel.plan.layouts[i];
    text += fmt::format("    {}: {} {}, {}\n", step.op.spec->args[i].name, name_of(operand->dtype),
                        describe(operand->shape), layout == nullptr ? "row-major" : layout->name);
    const std::string& note = buffers.at(operand->buffer).note;
    if (!note.empty()) text += fmt::format("        {}\n", note);
  }
  for (const std::string& refusal : step.kernel.declined) text += fmt::format("    declined: {}\n", refusal);
  for (const std::string& name : step.kernel.outranked) text += fmt::format("    outranked: {}\n", name);
  return text;
}

}  // namespace

std::string explain(const Plan& plan) {
  std::string text = fmt::format("# {}: {} nodes", name_of(*plan.graph.mode), plan.steps.size());
  for (size_t arena = 0; arena < arena_names.size(); ++arena) {
    text += fmt::format(", {} {}", arena_names[arena], format_bytes(plan.memory.totals[arena]));
  }
  text += '\n';
  const BufferIndex buffers(plan.graph);
  for (size_t i = 0; i < plan.steps.size(); ++i)
    text += explain_step(plan.graph.nodes[i], plan.steps[i], buffers);
  return text;
}

}  // namespace ck
