#include <fmt/format.h>

#include "plan/overview.hpp"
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
    const char* form = layout_name(planned.kernel.plan.layouts[i]);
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

std::string one_or_first(const std::vector<std::string>& names) {
  return names.size() == 1 ? names.front() : fmt::format("{} and {} more", names.front(), names.size() - 1);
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
  for (const MissedFusion& miss : plan.fusion.missed) {
    text += fmt::format("# not fused: {} into {}, at {}\n#     {}\n", miss.parts, miss.op,
                        one_or_first(miss.nodes), miss.cause);
  }
  return text;
}

std::string explain(const Overview& overview) {
  int64_t extra_bytes = 0;
  std::string causes;
  for (const CopiedWeights& group : overview.copied) {
    extra_bytes += group.extra_bytes;
    causes +=
        fmt::format("# copied: {} for {}\n", format_bytes(group.extra_bytes), one_or_first(group.weights));
    for (const CopiedWeights::Copy& copy : group.copies)
      causes += fmt::format("#     {} for {}\n", copy.layout, fmt::join(copy.kernels, ", "));
  }
  std::string text = fmt::format("# in all: weights {}", format_bytes(overview.weight_bytes));
  text += causes.empty() ? ", each held once\n"
                         : fmt::format(", of which {} are copies in other layouts\n{}",
                                       format_bytes(extra_bytes), causes);
  if (overview.backend.empty()) return text;
  if (overview.backend_nodes == 0)
    return text +
           fmt::format("# backend '{}' runs no node: {}\n", overview.backend, overview.cause_of_disuse);
  return text +
         fmt::format("# backend '{}' runs {} of these nodes\n", overview.backend, overview.backend_nodes);
}

}  // namespace ck
