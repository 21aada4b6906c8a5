#include "model/adapter/nodes.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "ir/graph_editor.hpp"
#include "support/error.hpp"

namespace ck::peft {
namespace {

// An update's nodes come as late as they can. So the base's Q, K and V stay together, a residual is still
// added straight after its product, and the planner fuses both as it would without the adapter.
class NodeWriter {
 public:
  explicit NodeWriter(const Adaptation& adaptation)
      : base_(adaptation.graph),
        buffers_(base_),
        updates_(adaptation.updates),
        graph_(base_),
        editor_(graph_) {
    graph_.nodes.clear();
    for (const Node& node : base_.nodes) {
      for (const Binding& binding : node.bindings) ++uses_[buffers_.storage(binding.buffer).name];
    }
  }

  Graph run() && {
    for (const Node& node : base_.nodes) visit(node);
    finish_pending();
    return std::move(graph_);
  }

 private:
  /// An update that the result of `graph_.nodes[writer]` still lacks.
  struct Pending {
    const Node* node;
    const LowRank* update;
    size_t writer;
  };

  void visit(const Node& node) {
    const LowRank* update = update_of(node);
    if (can_pass(node)) {
      pending_.front().writer = graph_.nodes.size();
    } else if (std::ranges::any_of(pending_, [&](const Pending& pending) { return reads(node, pending); })) {
      finish_pending();
    }
    if (update != nullptr && !update->of_table && buffers_.at(node.bound("out")).role == Role::output)
      return add_head(node, *update);
    if (update != nullptr) pending_.push_back({&node, update, graph_.nodes.size()});
    graph_.nodes.push_back(node);
  }

  const LowRank* update_of(const Node& node) const {
    const LowRank* update = nullptr;
    for (const Binding& binding : node.bindings) {
      const auto found = updates_.find(binding.buffer);
      if (found == updates_.end()) continue;
      update = &found->second;
      const bool plain = update->of_table
                             ? node.op == "embedding"
                             : node.op == "linear" && binding.arg == "weight" && !activates(node, base_);
      if (!plain)
        fail("node '{}' cannot take an adapter; that needs a graph that is not lowered or fused", node.name);
    }
    return update;
  }

  const Buffer& result_of(const Pending& pending) const {
    return buffers_.storage(graph_.nodes[pending.writer].bound("out"));
  }

  bool reads(const Node& node, const Pending& pending) const {
    return std::ranges::any_of(node.bindings, [&](const Binding& binding) {
      return &buffers_.storage(binding.buffer) == &result_of(pending);
    });
  }

  /// Whether the one pending update may as well be added to this node's sum.
  bool can_pass(const Node& node) const {
    if (node.op != "add" || pending_.size() != 1 || node.condition != pending_.front().node->condition)
      return false;
    const Buffer& result = result_of(pending_.front());
    return result.role == Role::activation && uses_.at(result.name) == 2 &&
           (node.bound("a") == result.name || node.bound("b") == result.name);
  }

  void finish_pending() {
    for (const auto& [node, update, writer] : std::exchange(pending_, {})) {
      const std::string out(graph_.nodes[writer].bound("out"));
      const std::string frozen = add_activation(*node, ".frozen", buffers_.at(out).shape);
      std::ranges::find(graph_.nodes[writer].bindings, "out", &Binding::arg)->buffer = frozen;
      add_product(*node, *update, frozen, out);
    }
  }

  // The base's matrix stays the one that writes an output, as that is what keeps a head precise.
  void add_head(Node node, const LowRank& update) {
    const std::string change = add_activation(node, ".lora", buffers_.at(node.bound("out")).shape);
    add_product(node, update, std::string(node.bound("residual")), change);
    std::erase_if(node.bindings, [](const Binding& binding) { return binding.arg == "residual"; });
    node.bindings.push_back({"residual", change});
    graph_.nodes.push_back(std::move(node));
  }

  void add_product(const Node& node, const LowRank& update, const std::string& residual,
                   const std::string& out) {
    const std::string input = narrowed_input(node, update);
    add_node(node, ".lora", "linear",
             {{"input", input}, {"weight", add_weight(update.b)}, {"residual", residual}, {"out", out}});
  }

  std::string narrowed_input(const Node& node, const LowRank& update) {
    const std::string input(node.bound(update.of_table ? "ids" : "input"));
    std::string& narrow = narrowed_[{input, update.a.name, node.condition}];
    if (!narrow.empty()) return narrow;
    std::vector<Axis> shape = buffers_.at(node.bound("out")).shape;
    if (shape.empty()) fail("node '{}': its output has no axis", node.name);
    shape.back() = update.b.shape.back();
    narrow = add_activation(node, ".lora_narrow", std::move(shape));
    const std::string a = add_weight(update.a);
    if (update.of_table) {
      add_node(node, ".lora_narrow", "embedding", {{"table", a}, {"ids", input}, {"out", narrow}});
    } else {
      add_node(node, ".lora_narrow", "linear", {{"input", input}, {"weight", a}, {"out", narrow}});
    }
    return narrow;
  }

  std::string add_weight(const Buffer& weight) {
    std::string& name = weights_[weight.name];
    if (name.empty()) name = editor_.add(weight);
    return name;
  }

  std::string add_activation(const Node& node, const char* suffix, std::vector<Axis> shape) {
    return editor_.add({.name = node.name + suffix, .layer = node.layer, .shape = std::move(shape)});
  }

  void add_node(const Node& node, const char* suffix, const char* op, std::vector<Binding> bindings) {
    editor_.append({node.name + suffix, node.layer, op, std::move(bindings), {}, node.condition});
  }

  const Graph& base_;
  BufferIndex buffers_;
  const ByName<LowRank>& updates_;
  Graph graph_;
  GraphEditor editor_;
  ByName<int> uses_;
  std::vector<Pending> pending_;
  /// The names that A and B got.
  ByName<std::string> weights_;
  std::map<std::tuple<std::string, std::string, std::string>, std::string> narrowed_;
};

}  // namespace

Graph with_adapter_nodes(const Adaptation& adaptation) { return NodeWriter(adaptation).run(); }

}  // namespace ck::peft
