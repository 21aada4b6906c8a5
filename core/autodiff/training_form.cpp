#include "autodiff/training_form.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/condition.hpp"
#include "ir/graph_editor.hpp"
#include "ops/fusion_rule.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

void drop_state(Graph& graph, const OpRegistry& ops) {
  // For each state argument and its buffer: the argument whose values were last stored there.
  std::map<std::pair<std::string, std::string>, Binding> stored;
  for (Node& node : graph.nodes) {
    const OpSpec& spec = ops.at(node.op);
    if (spec.training.stateless_op.empty()) continue;
    if (spec.training.adapt != nullptr)
      about("node '" + node.name + "'", [&] { spec.training.adapt(node, graph); });
    std::vector<Binding> kept;
    for (const Binding& binding : node.bindings) {
      const ArgSpec& arg = *spec.find_arg(binding.arg);
      if (arg.direction != Direction::state) {
        if (ops.at(spec.training.stateless_op).find_arg(arg.name) == nullptr)
          fail("node '{}': its op '{}' cannot be trained with '{}'", node.name, node.op, arg.name);
        kept.push_back(binding);
      } else if (spec.state == StateKind::borrowed) {
        const auto lent = stored.find({arg.name, binding.buffer});
        if (lent == stored.end()) fail("node '{}': no earlier node stores its '{}'", node.name, arg.name);
        kept.push_back(lent->second);
      } else if (arg.stores) {
        const std::string& source = spec.args[*arg.stores].name;
        stored[{arg.name, binding.buffer}] = {source, std::string(node.bound(source))};
      }
    }
    node.op = spec.training.stateless_op;
    node.bindings = std::move(kept);
  }
}

/// The binding of the node's input, if that is to be rounded and is not bf16 yet.
Binding* input_to_round(Node& node, const OpSpec& spec, GraphEditor& editor) {
  if (!spec.training.rounded_input) return nullptr;
  const auto is_bf16 = [&](const Binding& binding) {
    return editor.buffer(binding.buffer).dtype == DType::bf16;
  };
  Binding& input =
      *std::ranges::find(node.bindings, spec.args[*spec.training.rounded_input].name, &Binding::arg);
  return !is_bf16(input) && std::ranges::any_of(node.bindings, is_bf16) ? &input : nullptr;
}

// The rounded input is what the product uses and what its weight's gradient uses.
void round_inputs(Graph& graph, const OpRegistry& ops) {
  // A quantised model trains in fp32, though a few of its matrices may be bf16.
  if (std::ranges::any_of(graph.buffers,
                          [](const Buffer& b) { return b.role == Role::weight && is_quantized(b.dtype); }))
    return;
  GraphEditor editor(graph);
  ByName<std::string> rounded;
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (Binding* input = input_to_round(node, ops.at(node.op), editor)) {
      std::string& copy = rounded[input->buffer];
      if (copy.empty()) {
        copy = editor.add_like(input->buffer, input->buffer + ".bf16", DType::bf16);
        editor.append({copy, node.layer, "cast", {{"input", input->buffer}, {"out", copy}}});
      }
      input->buffer = copy;
    }
    graph.nodes.push_back(std::move(node));
  }
}

/// How many bindings name the buffer, or an alias of it.
int64_t count_uses(const Graph& graph, std::string_view name) {
  const BufferIndex buffers(graph);
  int64_t uses = 0;
  for (const Node& node : graph.nodes) {
    uses += std::ranges::count_if(
        node.bindings, [&](const Binding& binding) { return buffers.storage(binding.buffer).name == name; });
  }
  return uses;
}

void replace_head(Graph& graph, Node& head, const TrainingForm& form) {
  std::optional<Node> loss = form.with_loss == nullptr ? std::nullopt : form.with_loss(head, graph);
  if (!loss || count_uses(graph, names::logits) != 1) {
    fail("node '{}': the loss needs logits that come straight from a linear node without a bias", head.name);
  }
  head = *std::move(loss);
  GraphEditor editor(graph);
  const std::vector<Axis> rows{editor.buffer(names::logits).shape.front()};
  editor.add_as_named({.name = names::labels, .role = Role::input, .dtype = DType::int32, .shape = rows});
  editor.add_as_named({.name = names::shares, .role = Role::input, .shape = rows});
  editor.add_as_named({.name = names::loss, .role = Role::output, .shape = rows});
}

void add_loss(Graph& graph, const OpRegistry& ops) {
  const auto head = std::ranges::find_if(graph.nodes, [&](const Node& node) {
    return std::ranges::any_of(node.bindings, [&](const Binding& binding) {
      return binding.buffer == names::logits &&
             ops.at(node.op).find_arg(binding.arg)->direction == Direction::out;
    });
  });
  if (head == graph.nodes.end() || !graph.dimensions.contains(names::tokens)) return;
  for (Buffer& buffer : graph.buffers) {
    std::ranges::replace(buffer.shape, Axis{names::output_tokens}, Axis{names::tokens});
  }
  replace_head(graph, *head, ops.at(head->op).training);
}

}  // namespace

void to_training_form(Graph& graph, const BackwardOptions& options, const OpRegistry& ops) {
  apply_conditions(graph, Mode::backward);
  drop_state(graph, ops);
  add_dropout(graph, options.dropout, ops);
  apply_fusions(FusionStage::training_form, graph, ops, [](const Fusion&, const Dataflow&) { return true; });
  round_inputs(graph, ops);
  add_loss(graph, ops);
  remove_unused_buffers(graph);
}

}  // namespace ck
