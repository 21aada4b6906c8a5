#include "runtime/profile.hpp"

#include <algorithm>

namespace ck {
namespace {

// An op that stores into state by index works on the slots in use, not on all that there are.
OpInstance as_run(OpInstance op, const Program& program) {
  if (const std::optional<size_t> arg = op.slot_arg()) {
    const auto slots = as_span<const int32_t>(program.buffer(op.operands[*arg]->buffer));
    op.extents[op.spec->args[*arg].indexes] = 1 + std::ranges::max(slots);
  }
  return op;
}

std::string weight_shape(const OpInstance& op) {
  for (const auto& operand : op.operands) {
    if (operand && operand->role == Role::weight && operand->shape.size() > 1)
      return describe(operand->shape);
  }
  return {};
}

}  // namespace

void Profile::record(const Program& program) {
  const Plan& plan = program.plan();
  const std::vector<double> seconds = program.node_seconds();
  for (size_t i = 0; i < plan.nodes.size(); ++i) {
    const OpInstance op = as_run(plan.nodes[i].op, program);
    const Row kind{.mode = std::string(name_of(*plan.graph.mode)),
                   .op = op.spec->name,
                   .kernel = plan.graph.nodes[i].kernel,
                   .shape = weight_shape(op),
                   .arithmetic = arithmetic_of(op)};
    const std::string key = kind.mode + kind.kernel + kind.shape + std::string(name_of(kind.arithmetic));
    Row& row = rows_.try_emplace(key, kind).first->second;
    ++row.calls;
    row.seconds += seconds[i];
    row.flops += op.flops();
    row.bytes += op.bytes();
  }
}

std::vector<Profile::Row> Profile::rows() const {
  std::vector<Row> rows;
  rows.reserve(rows_.size());
  for (const auto& [key, row] : rows_) rows.push_back(row);
  std::ranges::sort(rows, std::greater(), [](const Row& row) { return std::tie(row.mode, row.seconds); });
  return rows;
}

Work Profile::work() const {
  Work work;
  for (const auto& [key, row] : rows_) work.add(row.arithmetic, row.flops, row.bytes);
  return work;
}

std::string Profile::table() const {
  ByName<double> totals;
  for (const auto& [key, row] : rows_) totals[row.mode] += row.seconds;
  std::string text = fmt::format("{:<9}{:<32}{:<16}{:>8}{:>11}{:>8}{:>9}{:>8}\n", "mode", "kernel", "weight",
                                 "calls", "ms", "share", "GFLOP/s", "GB/s");
  for (const Row& row : rows()) {
    const double nanoseconds = std::max(row.seconds * 1e9, 1.0);
    text += fmt::format("{:<9}{:<32}{:<16}{:>8}{:>11.2f}{:>7.1f}%{:>9.1f}{:>8.1f}\n", row.mode, row.kernel,
                        row.shape, row.calls, row.seconds * 1e3, 100 * row.seconds / totals[row.mode],
                        row.flops / nanoseconds, row.bytes / nanoseconds);
  }
  return text;
}

}  // namespace ck
