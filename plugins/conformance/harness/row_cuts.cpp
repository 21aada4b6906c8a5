#include "conformance/harness/row_cuts.hpp"

#include <algorithm>
#include <set>

#include "ops/step_rows.hpp"

namespace ck::conformance {
namespace {

bool has_rows(const OpSpec& spec, const ArgSpec& arg) { return arg.axes.starts_with(row_axis(spec)); }

// Only the inputs and the outputs may have rows, and only as their first axis.
bool can_cut(const CaseNode& node) {
  const OpSpec& spec = *node.op.spec;
  bool takes_rows = false;
  for (const ArgSpec& arg : spec.args) {
    const bool rows = has_rows(spec, arg);
    if (arg.axes == any_axes || arg.axes.find(row_axis(spec), 1) != std::string::npos) return false;
    if (arg.direction == (rows ? Direction::state : Direction::out)) return false;
    takes_rows = takes_rows || (rows && arg.direction == Direction::in);
  }
  // Where positions fall, a row attends to what the rows after it store.
  const bool falls = spec.state != StateKind::by_sequence && node.op.has_state() && !node.indices.empty() &&
                     std::ranges::adjacent_find(node.indices, std::less_equal()) == node.indices.end();
  return takes_rows && !falls;
}

// With no state to keep a text's other rows, they must all be in one step.
bool has_whole_texts(const CaseNode& node) {
  const OpSpec& spec = *node.op.spec;
  return spec.rows == RowUse::any && !node.op.has_state() && row_axis(spec) == 't' &&
         spec.find_arg("positions") != nullptr && !node.indices.empty();
}

RowCut rows_of(const OpInstance& op, const Inputs& inputs, int64_t first, int64_t end) {
  const int64_t all = op.extents.at(row_axis(*op.spec));
  RowCut cut{first, end - first, op, inputs};
  cut.op.extents[row_axis(*op.spec)] = cut.rows;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (op.operands[i] && op.spec->args[i].axes.starts_with(all_rows)) {
      const int64_t row_bytes = std::ssize(inputs[i]) / op.extents.at(all_rows);
      cut.op.operands[i]->shape.front() = cut.op.extents[all_rows] = op.extents.at(all_rows) - (all - end);
      cut.inputs[i].resize(cut.op.extents[all_rows] * row_bytes);
    }
    if (!op.operands[i] || !has_rows(*op.spec, op.spec->args[i])) continue;
    cut.op.operands[i]->shape.front() = cut.rows;
    const int64_t row_bytes = std::ssize(inputs[i]) / all;
    cut.inputs[i].assign(inputs[i].begin() + first * row_bytes, inputs[i].begin() + end * row_bytes);
  }
  return cut;
}

}  // namespace

std::vector<RowCut> cut_rows(const CaseNode& node, const Inputs& inputs, Random& random) {
  const int64_t rows = node.op.extents.at(row_axis(*node.op.spec));
  if (rows == 1 || !can_cut(node)) return {};
  const int64_t alone = random.below(rows);
  std::set<int64_t> ends{alone, alone + 1, rows};
  if (node.op.spec->state == StateKind::by_sequence) {
    const std::vector<int32_t>& sequences = node.other_indices.at("sequences");
    for (int64_t t = 1; t < rows; ++t) {
      if (sequences[t] != sequences[t - 1]) ends.insert(t);
    }
  }
  if (has_whole_texts(node)) {
    ends = {rows};
    for (int64_t t = 1; t < rows; ++t) {
      if (node.indices[t] == 0) ends.insert(t);
    }
  }
  std::vector<RowCut> cuts;
  for (int64_t first = 0; const int64_t end : ends) {
    if (end > first) cuts.push_back(rows_of(node.op, inputs, first, end));
    first = end;
  }
  return cuts;
}

}  // namespace ck::conformance
