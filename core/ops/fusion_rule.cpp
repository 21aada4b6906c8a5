#include "ops/fusion_rule.hpp"

#include <algorithm>

namespace ck {
namespace {

// No two matches of one rule share a node, so all of them can be found before any is made.
void apply_rule(const FusionRule& rule, Graph& graph, const OpRegistry& ops,
                const std::function<bool(const Fusion&, const Dataflow&)>& accept) {
  const Dataflow flow(graph, ops);
  std::unordered_map<const Node*, std::optional<Node>> replacements;
  for (const Node& node : graph.nodes) {
    if (node.op != rule.replaces) continue;
    std::optional<Fusion> fusion = rule.match(node, flow);
    if (!fusion || !accept(*fusion, flow)) continue;
    for (const Node* part : fusion->parts) replacements[part].reset();
    replacements[fusion->parts.front()] = std::move(fusion->node);
  }
  std::vector<Node> nodes;
  for (Node& node : graph.nodes) {
    const auto replacement = replacements.find(&node);
    if (replacement == replacements.end()) {
      nodes.push_back(std::move(node));
    } else if (replacement->second) {
      nodes.push_back(*std::move(replacement->second));
    }
  }
  graph.nodes = std::move(nodes);
}

}  // namespace

Dataflow::Dataflow(const Graph& graph, const OpRegistry& ops) : graph_(graph), buffers_(graph) {
  for (const Node& node : graph.nodes) {
    const OpSpec& spec = ops.at(node.op);
    for (const Binding& binding : node.bindings) {
      if (spec.find_arg(binding.arg)->direction == Direction::out) {
        writers_[binding.buffer] = &node;
      } else {
        readers_[buffers_.storage(binding.buffer).name].push_back(&node);
      }
    }
  }
}

const Node* Dataflow::private_source(const Node& reader, std::string_view arg) const {
  const Buffer& buffer = buffers_.at(reader.bound(arg));
  const auto writer = writers_.find(buffer.name);
  if (writer == writers_.end() || buffer.role != Role::activation || !buffer.alias_of.empty() ||
      readers(buffer.name).size() != 1) {
    return nullptr;
  }
  // On its way down it could pass an update of a sum or of state that it binds.
  const auto changes = [&](const Binding& binding) {
    return is_updated(buffers_.storage(binding.buffer).role);
  };
  return std::ranges::none_of(writer->second->bindings, changes) ? writer->second : nullptr;
}

const std::vector<const Node*>& Dataflow::readers(std::string_view name) const {
  return readers_.at(buffers_.storage(name).name);
}

bool Dataflow::is_weight_or_absent(std::string_view name) const {
  return name.empty() || buffers_.storage(name).role == Role::weight;
}

std::vector<Binding> bindings_of(BindingList bindings) {
  std::vector<Binding> bound;
  for (const auto& [arg, buffer] : bindings) {
    if (!buffer.empty()) bound.push_back({arg, std::string(buffer)});
  }
  return bound;
}

Node fused_node(const Node& like, const char* op, BindingList bindings) {
  return {.name = like.name,
          .layer = like.layer,
          .op = op,
          .bindings = bindings_of(bindings),
          .attrs = like.attrs,
          .flags = like.flags | fused_flag};
}

void apply_fusions(FusionStage stage, Graph& graph, const OpRegistry& ops,
                   const std::function<bool(const Fusion&, const Dataflow&)>& accept) {
  for (const auto& [name, spec] : ops.specs()) {
    for (const FusionRule& rule : spec.fusions) {
      if (rule.stage == stage) apply_rule(rule, graph, ops, accept);
    }
  }
}

}  // namespace ck
