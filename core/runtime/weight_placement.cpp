#include "runtime/weight_placement.hpp"

#include <algorithm>
#include <system_error>

#include "host/binding.hpp"
#include "ops/tables.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

constexpr int64_t least_piece_bytes = 16 << 10;
// Each piece is a mapping to Linux, which by default allows a process 65,530.
constexpr int64_t most_pieces = 8192;

/// A weight's rows are the indices from `first` on of a loop that the workers share in order.
struct RowsInLoop {
  int64_t first;
  int64_t extent;
};

// The op's last loop is the slowest to change from task to task, so it is the one that the shares cut.
// A matrix's rows are that loop. Or else no argument has it, and it runs through several matrices in turn.
void note_shared_rows(const OpInstance& op, ByName<RowsInLoop>& shared) {
  if (op.spec->loops.empty() || op.spec->takes_nest) return;
  const char loop = op.spec->loops.back();
  const int64_t extent = op.extents.at(loop);
  const bool is_joint = std::ranges::none_of(
      op.spec->args, [&](const ArgSpec& arg) { return arg.axes.find(loop) != std::string::npos; });
  ByName<RowsInLoop> joined;
  int64_t joined_rows = 0;
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const std::optional<Operand>& operand = op.operands[i];
    if (!operand || !operand->is_constant() || operand->shape.size() < 2) continue;
    const ArgSpec& arg = op.spec->args[i];
    // Any spread suits a table. So it gets that of a tied head, which this plan may lack.
    if (arg.axes.starts_with(loop) || is_looked_up(*op.spec, arg)) {
      shared.try_emplace(operand->buffer, RowsInLoop{0, operand->shape[0]});
    } else if (is_joint) {
      joined.try_emplace(operand->buffer, RowsInLoop{joined_rows, extent});
      joined_rows += operand->shape[0];
    }
  }
  if (joined_rows == extent) shared.merge(joined);
}

// A layout keeps its bands of rows in order, so bytes go as rows do.
void add_shares(size_t index, const Resident& weight, RowsInLoop rows, const Team& team,
                std::vector<WeightPiece>& pieces) {
  const auto offset_of = [&](int worker) {
    const double row =
        static_cast<double>(rows.extent * worker) / team.threads - static_cast<double>(rows.first);
    const double part = std::clamp(row / static_cast<double>(weight.operand.shape[0]), 0.0, 1.0);
    return static_cast<int64_t>(part * static_cast<double>(weight.bytes));
  };
  for (const Team::Group& group : team.groups) {
    const WeightPiece piece{index, offset_of(group.first_worker), offset_of(group.end_worker), group.node};
    if (piece.end > piece.begin) pieces.push_back(piece);
  }
}

/// The size up to which a weight is not cut.
int64_t uncut_bytes(std::span<const WeightToLoad> weights, const Team& team) {
  const int64_t groups = std::ssize(team.groups);
  for (int64_t bytes = least_piece_bytes * groups;; bytes *= 2) {
    const auto is_larger = [&](const WeightToLoad& weight) { return weight.resident->bytes > bytes; };
    if (std::ranges::count_if(weights, is_larger) * groups <= most_pieces) return bytes;
  }
}

}  // namespace

std::vector<WeightPiece> weight_pieces(const Plan& plan, std::span<const WeightToLoad> weights,
                                       const Team& team) {
  if (!team.spans_nodes()) return {};
  ByName<RowsInLoop> shared;
  for (const PlannedNode& node : plan.nodes) note_shared_rows(node.op, shared);
  const int64_t uncut = uncut_bytes(weights, team);
  std::vector<WeightPiece> pieces;
  for (size_t i = 0; i < weights.size(); ++i) {
    const Resident& weight = *weights[i].resident;
    const auto rows = shared.find(weight.operand.buffer);
    if (rows != shared.end() && weight.bytes > uncut) {
      add_shares(i, weight, rows->second, team, pieces);
    } else {
      pieces.push_back({i, 0, weight.bytes, no_node});
    }
  }
  return pieces;
}

void place_weights(const Plan& plan, std::span<const WeightToLoad> weights, std::byte* arena,
                   const Team& team) {
  std::vector<int> all_nodes;
  for (const Team::Group& group : team.groups) {
    if (group.node != no_node) all_nodes.push_back(group.node);
  }
  int failure = 0;
  for (const auto& [weight, begin, end, node] : weight_pieces(plan, weights, team)) {
    const std::span<const int> nodes =
        node == no_node ? std::span<const int>(all_nodes) : std::span(&node, 1);
    std::byte* const start = arena + weights[weight].offset;
    const int error = prefer_nodes({start + begin, start + end}, nodes);
    if (error != 0) failure = error;
  }
  if (failure != 0)
    warn("not all weights could be placed on their NUMA nodes: {}", std::generic_category().message(failure));
}

}  // namespace ck
