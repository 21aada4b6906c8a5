#include "plan/paging.hpp"

#include <algorithm>

#include "ir/condition.hpp"
#include "ir/graph_editor.hpp"
#include "ops/step_rows.hpp"
#include "support/arithmetic.hpp"

namespace ck {
namespace {

bool counts_rows(const Axis& axis) { return axis.dim == names::tokens || axis.dim == names::output_tokens; }

bool is_by_row(const ArgSpec& arg) { return arg.axes.starts_with('t') || arg.axes.starts_with(all_rows); }

bool keeps_rows_apart(const Node& node, const OpSpec& spec, const BufferIndex& buffers) {
  const bool by_rows =
      spec.rows != RowUse::any || !spec.paged_op.empty() || spec.state == StateKind::by_sequence;
  return std::ranges::all_of(node.bindings, [&](const Binding& binding) {
    const std::vector<Axis>& shape = buffers.at(binding.buffer).shape;
    const auto row_axes = std::ranges::count_if(shape, counts_rows);
    return row_axes == 0 || (by_rows && row_axes == 1 && counts_rows(shape.front()) &&
                             (spec.rows == RowUse::last_only || is_by_row(*spec.find_arg(binding.arg))));
  });
}

std::vector<Mode> modes_of(const Graph& graph) {
  return graph.mode ? std::vector{*graph.mode} : std::vector{Mode::prefill, Mode::decode};
}

/// 0 if the op sees all earlier positions.
int64_t window_of(const OpInstance& op) {
  const auto attr = std::ranges::find(op.spec->attrs, "window", &AttrSpec::name);
  return attr == op.spec->attrs.end() ? 0 : op.integer(attr - op.spec->attrs.begin());
}

/// Rewrites a copy of a graph, node by node.
class Pager {
 public:
  Pager(const Graph& dense, const OpRegistry& ops)
      : dense_(dense), dense_buffers_(dense), ops_(ops), paged_{dense}, editor_(paged_.graph) {
    paged_.sequence_count = add_dimension("sequences", 1);
    paged_.table_width = add_dimension("sequence_pages", pages_of_context());
    paged_.sequences = add_indices("sequences", {{names::tokens}});
  }

  std::optional<PagedGraph> rewrite(bool with_pages) && {
    for (Node& node : paged_.graph.nodes) {
      if (!runs(node)) continue;
      const OpInstance op = instantiate(node, dense_, dense_buffers_, ops_);
      if (with_pages && !keeps_rows_apart(node, *op.spec, dense_buffers_)) return std::nullopt;
      if (op.has_state() && !rewrite_state(node, op, with_pages)) return std::nullopt;
    }
    if ((paged_.groups.empty() && paged_.slots.buffers.empty()) || !slots_are_private()) return std::nullopt;
    return std::move(paged_);
  }

 private:
  bool runs(const Node& node) const {
    return std::ranges::any_of(modes_of(dense_),
                               [&](Mode mode) { return holds(node.condition, dense_, mode); });
  }

  bool rewrite_state(Node& node, const OpInstance& op, bool with_pages) {
    if (op.spec->state == StateKind::by_sequence) return give_slots(node, op);
    return with_pages ? page(node, op) : op.slot_arg().has_value();
  }

  int64_t pages_of_context() const { return ceil_div(dense_.dimensions.at(names::context), page_slots); }

  std::string add_dimension(const std::string& wanted, int64_t value) {
    std::string name = wanted;
    for (int repeat = 2; !paged_.graph.dimensions.emplace(name, value).second; ++repeat)
      name = wanted + "_" + std::to_string(repeat);
    return name;
  }

  std::string add_indices(const char* name, std::vector<Axis> shape) {
    return editor_.add({.name = name, .role = Role::input, .dtype = DType::int32, .shape = std::move(shape)});
  }

  PageGroup& group_of(int64_t window) {
    const auto found = std::ranges::find(paged_.groups, window, &PageGroup::window);
    if (found != paged_.groups.end()) return *found;
    return paged_.groups.emplace_back(
        PageGroup{.window = window,
                  .table = add_indices("page_table", {{paged_.sequence_count}, {paged_.table_width}}),
                  .page_count = add_dimension("pages", pages_of_context())});
  }

  bool page(Node& node, const OpInstance& op) {
    if (op.spec->paged_op.empty() || op.operands[*op.slot_arg()]->buffer != names::positions) return false;
    const OpSpec& paged_spec = ops_.at(op.spec->paged_op);
    PageGroup& group = group_of(window_of(op));
    for (Binding& binding : node.bindings) {
      const ArgSpec* arg = op.spec->find_arg(binding.arg);
      if (arg->direction != Direction::state) continue;
      binding.arg = paged_spec.args[arg - op.spec->args.data()].name;
      if (!make_pool(binding.buffer, group)) return false;
    }
    node.op = paged_spec.name;
    node.bindings.push_back({"sequences", paged_.sequences});
    node.bindings.push_back({"page_table", group.table});
    return true;
  }

  bool make_pool(const std::string& cache, PageGroup& group) {
    if (std::ranges::count(group.pools, cache) != 0) return true;
    const Axis slots = editor_.fixed_axis(page_slots);
    std::vector<Axis>& shape = editor_.buffer(cache).shape;
    // With four axes it is a pool of another window's already.
    if (shape.size() != 3 || shape[1] != Axis{names::context}) return false;
    shape = {{group.page_count}, shape[0], slots, shape[2]};
    group.pools.push_back(cache);
    return true;
  }

  bool give_slots(Node& node, const OpInstance& op) {
    if (node.bound("positions") != names::positions || !node.bound("sequences").empty()) return false;
    SlotGroup& slots = paged_.slots;
    if (slots.input.empty()) {
      slots.input = add_indices("slots", {{names::tokens}});
      slots.slot_count = add_dimension("slots", 1);
    }
    bool has_one_slot = true;
    op.for_each(Direction::state, [&](const Operand& state) {
      has_one_slot = has_one_slot && state.shape[0] == 1;
      editor_.buffer(state.buffer).shape[0] = {slots.slot_count};
      if (std::ranges::count(slots.buffers, state.buffer) == 0) slots.buffers.push_back(state.buffer);
    });
    node.bindings.push_back({"sequences", slots.input});
    return has_one_slot;
  }

  // A view of the slots, or a node that does not take each row's own, would not find its sequence's.
  bool slots_are_private() const {
    const auto has_slots = [&](const std::string& name) {
      return std::ranges::count(paged_.slots.buffers, name) != 0;
    };
    const auto intrudes = [&](const Node& node) {
      return runs(node) && node.bound("sequences") != paged_.slots.input &&
             std::ranges::any_of(node.bindings, has_slots, &Binding::buffer);
    };
    return std::ranges::none_of(dense_.buffers, has_slots, &Buffer::alias_of) &&
           std::ranges::none_of(paged_.graph.nodes, intrudes);
  }

  const Graph& dense_;
  BufferIndex dense_buffers_;
  const OpRegistry& ops_;
  PagedGraph paged_;
  GraphEditor editor_;
};

/// For the nodes that keep state.
std::vector<KernelChoice> state_choices(Graph graph, Mode mode, const OpRegistry& ops,
                                        const KernelTable& kernels) {
  constexpr int64_t prompt_rows = 64;
  if (!graph.mode) graph.dimensions[names::tokens] = mode == Mode::decode ? 1 : prompt_rows;
  apply_conditions(graph, mode);
  const BufferIndex buffers(graph);
  std::vector<KernelChoice> choices;
  for (const Node& node : graph.nodes) {
    if (ops.at(node.op).state != StateKind::none)
      choices.push_back(kernels.choose(instantiate(node, graph, buffers, ops), {}));
  }
  return choices;
}

bool ranks_no_lower(const KernelChoice& ours, const KernelChoice& theirs) {
  return ours.chosen && (!theirs.chosen || ours.chosen->rank >= theirs.chosen->rank);
}

std::optional<PagedGraph> form_of(const Graph& graph, const OpRegistry& ops, const KernelTable& kernels,
                                  bool with_pages) {
  const bool is_decoder =
      graph.dimensions.contains(names::tokens) && graph.dimensions.contains(names::context);
  if (!is_decoder || graph.mode == Mode::backward) return std::nullopt;
  std::optional<PagedGraph> paged = Pager(graph, ops).rewrite(with_pages);
  const auto keeps_ranks = [&](Mode mode) {
    return std::ranges::equal(state_choices(paged->graph, mode, ops, kernels),
                              state_choices(graph, mode, ops, kernels), ranks_no_lower);
  };
  if (!paged || !std::ranges::all_of(modes_of(graph), keeps_ranks)) return std::nullopt;
  return paged;
}

}  // namespace

std::optional<PagedGraph> paged_form(const Graph& graph, const OpRegistry& ops, const KernelTable& kernels) {
  return form_of(graph, ops, kernels, true);
}

std::optional<PagedGraph> slotted_form(const Graph& graph, const OpRegistry& ops,
                                       const KernelTable& kernels) {
  return form_of(graph, ops, kernels, false);
}

std::vector<std::string> state_refusals(const Graph& graph, Mode mode, const OpRegistry& ops,
                                        const KernelTable& kernels) {
  std::vector<std::string> declined;
  for (KernelChoice& choice : state_choices(graph, mode, ops, kernels))
    std::ranges::move(choice.declined, std::back_inserter(declined));
  return declined;
}

}  // namespace ck
