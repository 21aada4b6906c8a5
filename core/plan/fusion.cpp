#include "plan/fusion.hpp"

#include <algorithm>
#include <unordered_map>

#include "ir/graph_editor.hpp"

namespace ck {
namespace {

/// `node` takes the place of the first of `parts`, and the others go.
struct Fusion {
  Node node;
  std::vector<const Node*> parts;
};

/// Who writes and who reads each buffer.
class Dataflow {
 public:
  Dataflow(const Graph& graph, const OpRegistry& ops) : graph_(graph), buffers_(graph) {
    for (const Node& node : graph.nodes) {
      const OpSpec& spec = ops.at(node.op);
      for (const Binding& binding : node.bindings) {
        if (std::ranges::find(spec.args, binding.arg, &ArgSpec::name)->direction == Direction::out) {
          writers_[binding.buffer] = &node;
        } else {
          readers_[buffers_.storage(binding.buffer).name].push_back(&node);
        }
      }
    }
  }

  /// The linear node without a residual whose result goes to `arg` of `reader` and nowhere else.
  const Node* linear_into(const Node& reader, std::string_view arg) const {
    const Buffer& buffer = buffers_.at(reader.bound(arg));
    const auto writer = writers_.find(buffer.name);
    if (writer == writers_.end() || buffer.role != Role::activation || !buffer.alias_of.empty() ||
        readers(buffer.name).size() != 1) {
      return nullptr;
    }
    // Fusion moves it down, perhaps past an update of a sum that it reads.
    const auto is_sum = [&](const Binding& binding) {
      return buffers_.storage(binding.buffer).role == Role::grad;
    };
    const Node& node = *writer->second;
    const bool moves = node.op == "linear" && std::ranges::none_of(node.bindings, is_sum);
    return moves && node.bound("residual").empty() ? &node : nullptr;
  }

  bool activates(const Node& linear) const { return ck::activates(linear, graph_); }

  bool is_weight_or_absent(std::string_view name) const {
    return name.empty() || buffers_.storage(name).role == Role::weight;
  }
  const std::vector<const Node*>& readers(std::string_view name) const {
    return readers_.at(buffers_.storage(name).name);
  }
  const BufferIndex& buffers() const { return buffers_; }

 private:
  const Graph& graph_;
  BufferIndex buffers_;
  std::unordered_map<std::string, const Node*> writers_;
  std::unordered_map<std::string, std::vector<const Node*>> readers_;
};

Node fused_node(const Node& like, const char* op,
                std::initializer_list<std::pair<const char*, std::string_view>> bindings) {
  Node node{.name = like.name,
            .layer = like.layer,
            .op = op,
            .attrs = like.attrs,
            .flags = like.flags | fused_flag};
  for (const auto& [arg, buffer] : bindings) {
    if (!buffer.empty()) node.bindings.push_back({arg, std::string(buffer)});
  }
  return node;
}

Node redirected(const Node& linear, std::string_view residual, std::string_view out) {
  return fused_node(linear, "linear",
                    {{"input", linear.bound("input")},
                     {"weight", linear.bound("weight")},
                     {"bias", linear.bound("bias")},
                     {"residual", residual},
                     {"out", out}});
}

std::optional<Fusion> fold_activation(const Node& node, const Dataflow& flow) {
  const Node* linear =
      node.op == "activation" && node.bound("factor").empty() ? flow.linear_into(node, "input") : nullptr;
  if (linear == nullptr || flow.activates(*linear)) return std::nullopt;
  Node fused = redirected(*linear, {}, node.bound("out"));
  fused.attrs["activation"] = node.attrs.at("function");
  return Fusion{std::move(fused), {&node, linear}};
}

std::optional<Fusion> fold_gate(const Node& node, const Dataflow& flow) {
  if (node.op != "mul") return std::nullopt;
  const Node* gate = flow.linear_into(node, "a");
  const Node* up = flow.linear_into(node, "b");
  if (gate == nullptr || up == nullptr || gate->bound("input") != up->bound("input")) return std::nullopt;
  if (flow.activates(*up)) std::swap(gate, up);
  if (flow.activates(*up) || !flow.activates(*gate)) return std::nullopt;
  return Fusion{fused_node(*gate, "gated_linear",
                           {{"input", gate->bound("input")},
                            {"gate_weight", gate->bound("weight")},
                            {"up_weight", up->bound("weight")},
                            {"gate_bias", gate->bound("bias")},
                            {"up_bias", up->bound("bias")},
                            {"out", node.bound("out")}}),
                {&node, gate, up}};
}

std::optional<Fusion> fold_residual(const Node& node, const Dataflow& flow) {
  if (node.op != "add") return std::nullopt;
  for (const auto& [product, residual] : {std::pair{"b", "a"}, std::pair{"a", "b"}}) {
    if (const Node* linear = flow.linear_into(node, product)) {
      return Fusion{redirected(*linear, node.bound(residual), node.bound("out")), {&node, linear}};
    }
  }
  return std::nullopt;
}

// The second and third move up to the first, so all that they read must be there already.
std::optional<Fusion> join_projections(const Node& node, const Dataflow& flow) {
  const auto joinable = [&](const Node* other) {
    return other->op == "linear" && other->bound("input") == node.bound("input") &&
           other->bound("residual").empty() && !flow.activates(*other) &&
           flow.is_weight_or_absent(other->bound("weight")) && flow.is_weight_or_absent(other->bound("bias"));
  };
  // A weight could be read twice by one node, which would then be two of the three.
  if (!joinable(&node) || flow.is_weight_or_absent(node.bound("input"))) return std::nullopt;
  const std::vector<const Node*>& parts = flow.readers(node.bound("input"));
  if (parts.size() != 3 || parts[0] != &node || !std::ranges::all_of(parts, joinable)) return std::nullopt;
  Node fused = fused_node(node, "qkv_linear",
                          {{"input", node.bound("input")},
                           {"wq", parts[0]->bound("weight")},
                           {"wk", parts[1]->bound("weight")},
                           {"wv", parts[2]->bound("weight")},
                           {"bq", parts[0]->bound("bias")},
                           {"bk", parts[1]->bound("bias")},
                           {"bv", parts[2]->bound("bias")},
                           {"q", parts[0]->bound("out")},
                           {"k", parts[1]->bound("out")},
                           {"v", parts[2]->bound("out")}});
  fused.attrs.clear();
  return Fusion{std::move(fused), parts};
}

using Rule = std::optional<Fusion> (*)(const Node&, const Dataflow&);

// No two matches of one rule share a node, so all of them can be found before any is made.
void apply(Rule rule, Graph& graph, const OpRegistry& ops, const KernelTable& kernels) {
  const Dataflow flow(graph, ops);
  const auto rank_of = [&](const Node& node) -> std::optional<Candidate::Rank> {
    const auto chosen = kernels.choose(instantiate(node, graph, flow.buffers(), ops), {}).chosen;
    return chosen ? std::optional(chosen->rank) : std::nullopt;
  };
  std::unordered_map<const Node*, std::optional<Node>> replacements;
  for (const Node& node : graph.nodes) {
    std::optional<Fusion> fusion = rule(node, flow);
    if (!fusion) continue;
    const auto rank = rank_of(fusion->node);
    if (!rank ||
        std::ranges::any_of(fusion->parts, [&](const Node* part) { return rank_of(*part) > rank; })) {
      continue;
    }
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

void fuse(Graph& graph, const OpRegistry& ops, const KernelTable& kernels) {
  for (const Rule rule : {fold_activation, fold_gate, fold_residual, join_projections}) {
    apply(rule, graph, ops, kernels);
  }
  remove_unused_buffers(graph);
}

}  // namespace ck
