#include "report/folding.hpp"

#include <algorithm>
#include <set>
#include <span>

#include <fmt/format.h>

namespace ck::report {
namespace {

/// All that two runs must have in common.
struct Likeness {
  std::string structure;
  std::vector<std::vector<Value>> attrs;
  bool operator==(const Likeness&) const = default;
};

std::vector<Fold> runs_of(const Graph& graph) {
  std::vector<Fold> runs;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const int layer = graph.nodes[i].layer;
    if (i == 0 || layer != graph.nodes[i - 1].layer) {
      runs.push_back({i, 0, layer == no_layer ? std::vector<int>() : std::vector{layer}});
    }
    ++runs.back().node_count;
  }
  return runs;
}

std::span<const PlannedNode> nodes_of(const Plan& plan, const Fold& run) {
  return std::span(plan.nodes).subspan(run.first_node, run.node_count);
}

/// For each value, the layers that read it from outside a run of theirs.
using Readers = ByName<std::set<int>>;

Readers readers_of(const Plan& plan, const std::vector<Fold>& runs) {
  Readers readers;
  for (const Fold& run : runs) {
    if (run.layers.empty()) continue;
    std::set<std::string_view> seen;
    for (const PlannedNode& planned : nodes_of(plan, run)) {
      planned.op.for_each(Direction::in, [&](const Operand& in) {
        if (seen.insert(in.buffer).second && !is_resident(in.role))
          readers[in.buffer].insert(run.layers.front());
      });
      planned.op.for_each(Direction::out, [&](const Operand& out) { seen.insert(out.buffer); });
    }
  }
  return readers;
}

// A buffer goes by the order of its first use in the run, unless layers share it.
Likeness likeness_of(const Plan& plan, const Fold& run, const Readers& readers) {
  Likeness likeness;
  ByName<size_t> numbers;
  for (size_t i = run.first_node; i < run.first_node + run.node_count; ++i) {
    const OpInstance& op = plan.nodes[i].op;
    const Node& node = plan.graph.nodes[i];
    likeness.attrs.push_back(op.attrs);
    likeness.structure += fmt::format("\n{} {} {}", node.op, node.kernel, node.flags);
    for (const std::optional<Operand>& operand : op.operands) {
      likeness.structure += ';';
      if (!operand) continue;
      const auto layers = readers.find(operand->buffer);
      const bool shared = layers != readers.end() && layers->second.size() > 1;
      likeness.structure +=
          fmt::format("{} {} {} {} {}", numbers.emplace(operand->buffer, numbers.size()).first->second,
                      name_of(operand->role), name_of(operand->dtype), describe(operand->shape),
                      shared ? operand->buffer : "");
    }
  }
  return likeness;
}

void add_stand_ins(std::span<const PlannedNode> repeat, std::span<const PlannedNode> first,
                   ByName<std::string>& stand_ins) {
  for (size_t i = 0; i < repeat.size(); ++i) {
    const OpInstance& op = repeat[i].op;
    for (size_t arg = 0; arg < op.operands.size(); ++arg) {
      if (!op.operands[arg] || op.spec->args[arg].direction != Direction::out) continue;
      stand_ins[op.operands[arg]->buffer] = first[i].op.operands[arg]->buffer;
    }
  }
}

}  // namespace

FoldedPlan fold_layers(const Plan& plan) {
  const std::vector<Fold> runs = runs_of(plan.graph);
  const Readers readers = readers_of(plan, runs);
  FoldedPlan folded;
  std::vector<Likeness> likenesses;
  for (const Fold& run : runs) {
    // Layers that come after a node outside the layers must be drawn after it.
    if (run.layers.empty()) std::ranges::fill(likenesses, Likeness());
    Likeness likeness = run.layers.empty() ? Likeness() : likeness_of(plan, run, readers);
    const auto alike = run.layers.empty() ? likenesses.end() : std::ranges::find(likenesses, likeness);
    if (alike == likenesses.end()) {
      folded.folds.push_back(run);
      likenesses.push_back(std::move(likeness));
    } else {
      Fold& first = folded.folds[alike - likenesses.begin()];
      first.layers.push_back(run.layers.front());
      add_stand_ins(nodes_of(plan, run), nodes_of(plan, first), folded.stand_ins);
    }
  }
  return folded;
}

std::string describe_layers(std::vector<int> layers) {
  std::ranges::sort(layers);
  std::vector<std::string> ranges;
  for (auto first = layers.begin(); first != layers.end();) {
    const auto gap = std::adjacent_find(first, layers.end(), [](int a, int b) { return b - a > 1; });
    const auto last = gap == layers.end() ? gap - 1 : gap;
    ranges.push_back(*first == *last ? std::to_string(*first) : fmt::format("{}–{}", *first, *last));
    first = last + 1;
  }
  return fmt::format("{}", fmt::join(ranges, ", "));
}

}  // namespace ck::report
