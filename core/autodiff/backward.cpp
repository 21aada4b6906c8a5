#include "autodiff/backward.hpp"

#include <algorithm>
#include <ranges>

#include "autodiff/training_form.hpp"
#include "ir/graph_editor.hpp"
#include "ops/gradient.hpp"
#include "ops/validate.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

using Name = std::string;

/// Reverse-mode differentiation. Its maps are keyed by the buffers that own memory.
class Derivation final : public Differentiation {
 public:
  Derivation(const Graph& forward, const BackwardOptions& options, const OpRegistry& ops)
      : forward_(forward), options_(options), graph_(forward), editor_(graph_) {
    const BufferIndex buffers(forward);
    for (const Node& node : forward.nodes) {
      ops_.push_back(instantiate(node, forward, buffers, ops));
      if (ops_.back().has_state()) fail("node '{}': a node with state has no gradient", node.name);
      if (node.layer != no_layer) layers_[node.layer].push_back(ops_.size() - 1);
    }
  }

  Graph run() && {
    const bool has_loss = std::ranges::any_of(ops_, is_loss);
    mark_dependents(!has_loss);
    if (!has_loss) take_gradients_of_outputs();
    for (at_ = ops_.size(); at_-- > 0;) about("node '" + node().name + "'", [this] { differentiate(); });
    at_ = 0;
    if (!has_loss) give_gradients_of_inputs();
    return std::move(graph_);
  }

  const Graph& graph() const override { return forward_; }
  const OpInstance& op() const override { return ops_[at_]; }
  const ByName<Value>& attrs() const override { return node().attrs; }

  Name value(size_t arg) override {
    if (!op().operands[arg]) return {};
    if (options_.recompute && node().layer != recomputed_layer_) recompute_layer();
    return latest(bound(arg));
  }

  Name gradient(size_t arg) override {
    const Name sum = op().operands[arg] ? sum_of_terms(owner(arg)) : Name();
    return sum.empty() ? sum : in_shape_of(bound(arg), sum);
  }

  bool wants(size_t arg) const override { return op().operands[arg] && dependents_.contains(owner(arg)); }
  Name scratch(size_t arg) override { return editor_.add_like(bound(arg), "d_" + bound(arg) + ".term"); }
  Name scratch_rows(size_t rows_of, size_t columns_of) override {
    return editor_.add({.name = "d_" + bound(columns_of) + ".rows",
                        .layer = node().layer,
                        .shape = {editor_.buffer(bound(rows_of)).shape.front(),
                                  editor_.buffer(bound(columns_of)).shape.back()}});
  }
  Name matrix_view(size_t arg, const Name& buffer) override { return as_matrix(buffer, bound(arg)); }

  void add_term(size_t arg, const Name& buffer) override {
    if (wants(arg)) terms_[owner(arg)].push_back(buffer);
  }

  Name take_terms(size_t arg) override {
    Name sum = gradient(arg);
    terms_.erase(owner(arg));
    return sum;
  }

  Name running_sum(size_t arg) override {
    if (!wants(arg)) return {};
    if (op().operands[arg]->role != Role::weight) {
      fail("its argument '{}' has a gradient only if it is a weight", op().spec->args[arg].name);
    }
    Name name = "d_" + owner(arg);
    if (running_sums_.insert(name).second) {
      const Buffer& weight = editor_.buffer(owner(arg));
      editor_.add_as_named({.name = name,
                            .layer = weight.layer,
                            .role = Role::grad,
                            .shape = weight.shape,
                            .gradient_of = weight.name});
    }
    return name;
  }

  void emit(const Name& op, std::vector<Binding> bindings, ByName<Value> attrs) override {
    editor_.append({"d_" + node().name, node().layer, op, std::move(bindings), std::move(attrs)});
  }

  void bind(size_t arg, const Name& buffer) override {
    graph_.nodes[at_].bindings.push_back({op().spec->args[arg].name, buffer});
  }

  Name kept(size_t arg, int64_t columns) override {
    if (options_.recompute) return {};
    const Axis rows = editor_.buffer(bound(0)).shape.front();
    Name name = editor_.add({.name = node().name + "." + op().spec->args[arg].name,
                             .layer = node().layer,
                             .shape = {rows, editor_.fixed_axis(columns)}});
    bind(arg, name);
    return name;
  }

 private:
  static bool is_loss(const OpInstance& op) { return op.spec->training.is_loss; }

  const Node& node() const { return forward_.nodes[at_]; }
  Name bound(size_t arg) const { return Name(node().bound(op().spec->args[arg].name)); }
  const Name& owner(size_t arg) const { return op().operands[arg]->buffer; }
  Name in_shape_of(const Name& model, const Name& buffer) {
    return editor_.view(buffer, editor_.buffer(model).shape);
  }

  void mark_dependents(bool inputs_too) {
    for (const Buffer& buffer : forward_.buffers) {
      const bool trained =
          buffer.role == Role::weight && (!options_.trained || options_.trained->contains(buffer.name));
      if (trained || (inputs_too && buffer.role == Role::input && buffer.dtype != DType::int32))
        dependents_.insert(buffer.name);
    }
    for (const OpInstance& op : ops_) {
      bool depends = false;
      op.for_each(Direction::in, [&](const Operand& in) { depends |= dependents_.contains(in.buffer); });
      if (depends) op.for_each(Direction::out, [&](const Operand& out) { dependents_.insert(out.buffer); });
    }
  }

  void take_gradients_of_outputs() {
    for (const Buffer& output : forward_.buffers) {
      if (output.role != Role::output || !dependents_.contains(output.name)) continue;
      editor_.add_as_named({.name = "d_" + output.name, .role = Role::input, .shape = output.shape});
      terms_[output.name].push_back("d_" + output.name);
    }
  }

  void give_gradients_of_inputs() {
    for (const Buffer& input : forward_.buffers) {
      if (input.role != Role::input || !terms_.contains(input.name)) continue;
      const Name name = "d_" + input.name;
      const Name sum = as_matrix(sum_of_terms(input.name), input.name);
      editor_.add_as_named({.name = name, .role = Role::output, .shape = input.shape});
      editor_.append({name, no_layer, "cast", {{"input", sum}, {"out", as_matrix(name, input.name)}}});
    }
  }

  void differentiate() {
    bool reached = is_loss(op());
    op().for_each(Direction::out, [&](const Operand& out) { reached |= terms_.contains(out.buffer); });
    if (!reached) return;
    if (op().spec->gradient == nullptr) fail("its op '{}' has no gradient rule", node().op);
    op().spec->gradient(*this);
    for (size_t arg = 0; arg < op().operands.size(); ++arg) {
      if (wants(arg) && op().operands[arg]->role == Role::weight) add_terms_to_running_sum(arg);
    }
  }

  // Seen as one row, a weight of any shape is a bias.
  void add_terms_to_running_sum(size_t arg) {
    const Name sum = take_terms(arg);
    if (sum.empty()) return;
    const Axis all = editor_.fixed_axis(element_count(op().operands[arg]->shape));
    emit("bias_backward",
         {{"d_out", editor_.view(sum, {editor_.fixed_axis(1), all})},
          {"d_bias", editor_.view(running_sum(arg), {all})}},
         {});
  }

  Name sum_of_terms(const Name& value) {
    const auto found = terms_.find(value);
    if (found == terms_.end()) return {};
    Name sum = found->second.front();
    for (const Name& term : found->second | std::views::drop(1)) {
      const Name out = editor_.add_like(value, "d_" + value + ".sum");
      emit("add",
           {{"a", as_matrix(sum, value)}, {"b", as_matrix(term, value)}, {"out", as_matrix(out, value)}}, {});
      sum = out;
    }
    found->second = {sum};
    return sum;
  }

  /// `buffer` has as many elements as `model`.
  Name as_matrix(const Name& buffer, const Name& model) {
    const Buffer like = editor_.buffer(model);
    if (like.shape.size() == 2) return editor_.view(buffer, like.shape);
    const Shape shape = graph_.shape_of(like);
    const Axis rows = shape.empty() ? editor_.fixed_axis(1) : like.shape.front();
    const int64_t columns = shape.empty() ? 1 : element_count(std::span(shape).subspan(1));
    return editor_.view(buffer, {rows, editor_.fixed_axis(columns)});
  }

  Name latest(const Name& buffer) {
    const auto copy = recomputed_.find(editor_.storage(buffer));
    return copy == recomputed_.end() ? buffer : in_shape_of(buffer, copy->second);
  }

  // Lowering removes the copies that no gradient needs.
  void recompute_layer() {
    recomputed_layer_ = node().layer;
    recomputed_.clear();
    for (const size_t index : layers_[recomputed_layer_]) {
      ops_[index].for_each(Direction::out, [&](const Operand& out) {
        recomputed_[out.buffer] = editor_.add_like(out.buffer, out.buffer + ".again", out.dtype);
      });
      Node copy = forward_.nodes[index];
      copy.name += ".again";
      for (Binding& binding : copy.bindings) binding.buffer = latest(binding.buffer);
      editor_.append(std::move(copy));
    }
  }

  const Graph& forward_;
  const BackwardOptions& options_;
  Graph graph_;
  GraphEditor editor_;
  /// One for each forward node.
  std::vector<OpInstance> ops_;
  std::map<int, std::vector<size_t>> layers_;
  size_t at_ = 0;

  /// The values that depend on something trained.
  std::set<Name> dependents_;
  /// Each consumer of a value adds a term to its gradient.
  ByName<std::vector<Name>> terms_;
  std::set<Name> running_sums_;
  int recomputed_layer_ = no_layer;
  ByName<Name> recomputed_;
};

}  // namespace

void widen_trained_weights(Graph& forward, const BackwardOptions& options) {
  for (Buffer& buffer : forward.buffers) {
    const std::string& owner = buffer.alias_of.empty() ? buffer.name : buffer.alias_of;
    const bool trained =
        buffer.role == Role::weight && (!options.trained || options.trained->contains(owner));
    if (trained && buffer.dtype != DType::bf16) buffer.dtype = DType::fp32;
  }
}

Graph derive_backward(Graph forward, const BackwardOptions& options, const OpRegistry& ops) {
  if (forward.mode) fail("the graph is already lowered to {}", name_of(*forward.mode));
  // So far the graph was checked as inference has it, and its conditions may give training other nodes.
  forward.mode = Mode::backward;
  validate(forward, ops);
  widen_trained_weights(forward, options);
  to_training_form(forward, options, ops);
  Graph backward = Derivation(forward, options, ops).run();
  about("the backward graph", [&] { validate(backward, ops); });
  return backward;
}

}  // namespace ck
