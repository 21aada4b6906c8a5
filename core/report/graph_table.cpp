#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "ir/condition.hpp"
#include "report/folding.hpp"
#include "report/sections.hpp"

namespace ck::report {
namespace {

/// Draws the dataflow beside the table, row by row. Each value has a lane from its writer to its last reader.
class Rails {
 public:
  Rails(const Plan& plan, const FoldedPlan& folded) : stand_ins_(folded.stand_ins) {
    for (const Fold& fold : folded.folds) {
      for (const PlannedNode& planned : std::span(plan.nodes).subspan(fold.first_node, fold.node_count)) {
        planned.op.for_each(Direction::in, [&](const Operand& in) {
          if (in.role == Role::input && !last_reader_.contains(in.buffer)) open(in.buffer, input_colour);
          last_reader_[name_of_value(in)] = &planned;
        });
      }
    }
  }

  /// A row for each of the graph's inputs, where its lane starts. It must come before any node's.
  Html input_rows() const {
    Html rows;
    Html above;
    for (size_t i = 0; i < lanes_.size(); ++i) {
      rows.add("<tr><td class=rails><svg>{}{}{}{}</svg><td>{}<td colspan=8>input\n", above, line(i, 50, 100),
               connector(i), dot(i, "writes"), lanes_[i].value);
      above.add("{}", line(i, 0, 100));
    }
    return rows;
  }

  /// The lanes that pass a row without a node.
  Html passing() const {
    Html lines;
    for (size_t i = 0; i < lanes_.size(); ++i) lines.add("{}", line(i, 0, 100));
    return lines;
  }

  Html advance(const PlannedNode& planned, int colour) {
    std::set<size_t> read;
    planned.op.for_each(Direction::in, [&](const Operand& in) {
      const auto lane = std::ranges::find(lanes_, name_of_value(in), &Lane::value);
      if (lane != lanes_.end()) read.insert(lane - lanes_.begin());
    });
    std::vector<size_t> written;
    planned.op.for_each(Direction::out, [&](const Operand& out) {
      if (const auto lane = open(out.buffer, colour)) written.push_back(*lane);
    });

    Html lines;
    Html dots;
    size_t leftmost = max_lanes;
    for (size_t i = 0; i < lanes_.size(); ++i) {
      const bool starts = std::ranges::count(written, i) != 0;
      const auto reader = last_reader_.find(lanes_[i].value);
      const bool ends = reader == last_reader_.end() || reader->second == &planned;
      lines.add("{}", line(i, starts ? 50 : 0, ends ? 50 : 100));
      if (starts || read.contains(i)) {
        leftmost = std::min(leftmost, i);
        dots.add("{}", dot(i, starts ? "writes" : "reads"));
      }
      if (ends) lanes_[i] = {};
    }
    return Html("{}{}{}", lines, leftmost == max_lanes ? Html() : connector(leftmost), dots);
  }

  size_t width() const { return x_of(lanes_.size()); }
  bool overflowed() const { return overflowed_; }

 private:
  static constexpr size_t max_lanes = 24;
  static constexpr int input_colour = -1;

  struct Lane {
    /// Empty while the lane is free.
    std::string_view value;
    int colour = 0;
  };

  static size_t x_of(size_t lane) { return 14 + 14 * lane; }

  std::string_view name_of_value(const Operand& operand) const {
    const auto stand_in = stand_ins_.find(operand.buffer);
    return stand_in == stand_ins_.end() ? operand.buffer : stand_in->second;
  }

  std::optional<size_t> open(std::string_view value, int colour) {
    const size_t lane = std::ranges::find(lanes_, std::string_view(), &Lane::value) - lanes_.begin();
    if (lane == max_lanes) {
      overflowed_ = true;
      return std::nullopt;
    }
    lanes_.resize(std::max(lanes_.size(), lane + 1));
    lanes_[lane] = {value, colour};
    return lane;
  }

  static Html connector(size_t lane) {
    return Html("<line class=node x1='{}' x2='100%' y1='50%' y2='50%'/>", x_of(lane));
  }

  Html dot(size_t lane, const char* kind) const {
    return Html("<circle class='{} c{}' cx='{}' cy='50%' r='4'><title>{}</title></circle>", kind,
                lanes_[lane].colour, x_of(lane), lanes_[lane].value);
  }

  Html line(size_t lane, int from, int to) const {
    if (lanes_[lane].value.empty()) return {};
    return Html("<line class='c{0}' x1='{1}' x2='{1}' y1='{2}%' y2='{3}%'><title>{4}</title></line>",
                lanes_[lane].colour, x_of(lane), from, to, lanes_[lane].value);
  }

  const ByName<std::string>& stand_ins_;
  std::map<std::string_view, const PlannedNode*> last_reader_;
  std::vector<Lane> lanes_;
  bool overflowed_ = false;
};

/// Finds the nodes that a fused one stands for: the writers of its outputs, and of the values that it hides.
class FusionParts {
 public:
  FusionParts(const Plan& plan, Graph source) : source_(std::move(source)), kept_(plan.graph) {
    apply_conditions(source_, *plan.graph.mode);
    // A value is written before it is read.
    for (const Node& node : source_.nodes) {
      for (const Binding& binding : node.bindings) first_user_.emplace(binding.buffer, &node);
    }
  }

  Html describe(const PlannedNode& planned) const {
    std::set<const Node*> parts;
    std::vector<std::string_view> pending;
    planned.op.for_each(Direction::out, [&](const Operand& out) { pending.emplace_back(out.buffer); });
    while (!pending.empty()) {
      const auto writer = first_user_.find(pending.back());
      pending.pop_back();
      if (writer == first_user_.end() || !parts.insert(writer->second).second) continue;
      for (const Binding& binding : writer->second->bindings) {
        if (kept_.find(binding.buffer) == nullptr) pending.emplace_back(binding.buffer);
      }
    }
    // A graph that comes lowered no longer has the parts.
    if (parts.size() < 2) return Html("fused");
    std::vector<std::string_view> ops;
    std::vector<std::string_view> names;
    for (const Node* part : parts) {
      ops.emplace_back(part->op);
      names.emplace_back(part->name);
    }
    return Html("<span title='{}'>{}</span>", fmt::to_string(fmt::join(names, "\n")),
                fmt::to_string(fmt::join(ops, " + ")));
  }

 private:
  Graph source_;
  BufferIndex kept_;
  std::map<std::string_view, const Node*> first_user_;
};

/// A line for each dtype and shape among the operands that are `wanted`.
Html tensors_of(const OpInstance& op, const auto& wanted) {
  std::vector<std::pair<const Operand*, int>> kinds;
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const std::optional<Operand>& operand = op.operands[i];
    if (!operand || !wanted(op.spec->args[i], *operand)) continue;
    const auto same = std::ranges::find_if(kinds, [&](const auto& kind) {
      return kind.first->dtype == operand->dtype && kind.first->shape == operand->shape;
    });
    ++(same == kinds.end() ? kinds.emplace_back(&*operand, 0) : *same).second;
  }
  Html lines;
  for (const auto& [operand, count] : kinds) {
    lines.add("<div><b>{}</b> {}{}</div>", name_of(operand->dtype), describe(operand->shape),
              count > 1 ? fmt::format(" ×{}", count) : "");
  }
  return lines;
}

Html cells_of(const Node& node, const PlannedNode& planned, const FusionParts& fusion, Palette& palette) {
  const Candidate& chosen = *planned.kernel.chosen;
  std::string details = "loops: " + planned.loops.describe(planned.op.spec->loops);
  for (const std::string& refusal : planned.kernel.declined) details += "\ndeclined: " + refusal;
  return Html(
      "<td class=name>{}<td>{}<td title='{}'>{}<td>{}<td class=tensors>{}<td class=tensors>{}<td "
      "class=fusion>{}"
      "<td class=number>{}<td class=number>{}B",
      node.name, palette.swatch(node.op), details, chosen.kernel->name, chosen.backend->name,
      tensors_of(planned.op,
                 [](const ArgSpec&, const Operand& operand) { return is_resident(operand.role); }),
      tensors_of(planned.op,
                 [](const ArgSpec& arg, const Operand&) { return arg.direction == Direction::out; }),
      (node.flags & fused_flag) != 0 ? fusion.describe(planned) : Html(), with_prefix(planned.op.flops()),
      with_prefix(planned.op.bytes()));
}

Html heading_of(const Fold& fold) {
  if (fold.layers.size() == 1) return Html("Layer {}", fold.layers.front());
  return Html("Layers {} <em>×{}</em> <small>alike, and shown as layer {}</small>",
              describe_layers(fold.layers), fold.layers.size(), fold.layers.front());
}

}  // namespace

Html graph_table(const Plan& plan, const Graph& source, Palette& palette) {
  const FoldedPlan folded = fold_layers(plan);
  const FusionParts fusion(plan, source);
  Rails rails(plan, folded);
  Html rows("<tbody class=inputs>\n{}", rails.input_rows());
  for (const Fold& fold : folded.folds) {
    rows.add("<tbody class={}>\n", fold.layers.empty() ? "global" : "layers");
    if (!fold.layers.empty()) {
      rows.add("<tr><td class=rails><svg>{}</svg><th colspan=9>{}\n", rails.passing(), heading_of(fold));
    }
    for (size_t i = fold.first_node; i < fold.first_node + fold.node_count; ++i) {
      const Node& node = plan.graph.nodes[i];
      const Html flow = rails.advance(plan.nodes[i], palette.colour_of(node.op));
      rows.add("<tr><td class=rails><svg>{}</svg>{}\n", flow, cells_of(node, plan.nodes[i], fusion, palette));
    }
  }
  return Html(
      R"(<p class=note>Nodes run from top to bottom. Each line on the left is a value: ● writes it, and ○ reads it.
{}</p>
<div class='card scroll'><table>
<thead><tr><th style='width:{}px;min-width:{}px'><th>Node<th>Op<th>Kernel<th>Backend<th>Weights, state<th>Output<th>Fused from
<th class=number>FLOP<th class=number>Traffic
{}</table></div>
)",
      rails.overflowed() ? "There is no room to draw them all." : "", rails.width(), rails.width(), rows);
}

}  // namespace ck::report
