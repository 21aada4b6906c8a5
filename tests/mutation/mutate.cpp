#include "mutate.hpp"

#include <algorithm>
#include <array>

#include "ops/registry.hpp"
#include "ops/tensor_op.hpp"
#include "support/error.hpp"

namespace ck::test {
namespace {

constexpr std::array<int64_t, 16> extents{1,  1,  2,  3,  4,   7,   16,      17,
                                          32, 33, 64, 96, 129, 256, 1 << 20, INT32_MAX};
constexpr std::array roles{Role::input,  Role::output, Role::activation,
                           Role::weight, Role::state,  Role::grad};
constexpr std::array dtypes{DType::fp32, DType::fp32,  DType::bf16, DType::bf16,
                            DType::fp16, DType::int32, DType::q8_0, DType::q4_0};
constexpr std::array conditions{"", "prefill_only", "decode_only", "inference_only", "backward_only"};

class Mutator {
 public:
  Mutator(Graph& graph, conformance::Random& random) : graph_(graph), random_(random) {
    graph_.dimensions.emplace("one", 1);
  }

  void resize_dimension() { any(graph_.dimensions).second = random_.pick(extents); }

  void change_axis() {
    std::vector<Axis>& shape = any(graph_.buffers).shape;
    if (shape.empty() || random_.one_in(5)) return shape.push_back({any(graph_.dimensions).first});
    if (random_.one_in(4)) return shape.pop_back();
    if (random_.one_in(3)) return std::swap(any(shape), any(shape));
    any(shape) = {any(graph_.dimensions).first, rarely(random_.pick(extents)), rarely(random_.pick(extents))};
  }

  void change_dtype() {
    const std::string name = any(graph_.buffers).name;
    const DType dtype = random_.pick(dtypes);
    for (Buffer& buffer : graph_.buffers) {
      if (buffer.name == name || buffer.alias_of == name) buffer.dtype = dtype;
    }
  }

  void change_role() {
    Buffer& buffer = any(graph_.buffers);
    buffer.role = random_.pick(roles);
    buffer.source.reset();
    if (random_.one_in(4)) buffer.gradient_of = like(buffer).name;
  }

  void make_alias() {
    Buffer& buffer = any(graph_.buffers);
    buffer.alias_of = like(buffer).name;
    buffer.source.reset();
  }

  /// The view's axes are spelt otherwise, so they need not follow when the planner sets a dimension.
  void bind_view() {
    Binding& binding = any_binding();
    Buffer view = named(binding.buffer);
    if (view.alias_of.empty()) view.alias_of = view.name;
    if (!is_resident(view.role)) view.role = Role::activation;
    view.source.reset();
    for (Axis& axis : view.shape) {
      if (random_.one_in(2)) axis = {"one", std::min<int64_t>(extent_of(axis), INT32_MAX)};
    }
    binding.buffer = add(std::move(view));
  }

  void rebind() {
    Binding& binding = any_binding();
    binding.buffer = like(named(binding.buffer)).name;
  }

  void bind_new_buffer() {
    Binding& binding = any_binding();
    const Buffer& old = named(binding.buffer);
    binding.buffer = add({.role = random_.pick(roles), .dtype = old.dtype, .shape = old.shape});
  }

  void drop_binding() {
    std::vector<Binding>& bindings = any(graph_.nodes).bindings;
    if (bindings.size() > 1) bindings.erase(bindings.begin() + random_.below(std::ssize(bindings)));
  }

  void change_attribute() {
    Node& node = any(graph_.nodes);
    if (const auto& attrs = ops().at(node.op).attrs; !attrs.empty()) set(node, any(attrs));
  }

  void change_op() { any(graph_.nodes).op = any(ops().specs()).first; }
  void swap_nodes() { std::swap(any(graph_.nodes), any(graph_.nodes)); }

  void change_condition() {
    (random_.one_in(3) ? any(graph_.buffers).condition : any(graph_.nodes).condition) =
        random_.pick(conditions);
  }

  /// A second writer, or else a variant that only training runs.
  void copy_node() {
    const auto at = graph_.nodes.begin() + random_.below(std::ssize(graph_.nodes));
    Node copy = *at;
    copy.name += ".copy";
    if (!random_.one_in(4)) {
      at->condition = "inference_only";
      copy.condition = "backward_only";
      Binding& binding = any(copy.bindings);
      binding.buffer = random_.one_in(8) ? "nothing" : like(named(binding.buffer)).name;
    }
    graph_.nodes.insert(at, std::move(copy));
  }

  /// Swaps a buffer's name with one that the runtime gives a meaning.
  void rename() {
    const std::string other = any(graph_.buffers).name;
    const std::string first = any(graph_.buffers).name;
    const std::string second = random_.pick(std::array<std::string, 9>{
        names::tokens, names::positions, names::logits, names::labels, names::shares, names::loss,
        "d_" + other, other + "/values", other + "/mean"});
    const auto swap = [&](std::string& name) {
      name = name == first ? second : name == second ? first : name;
    };
    for (Buffer& buffer : graph_.buffers) {
      for (std::string* name : {&buffer.name, &buffer.alias_of, &buffer.gradient_of}) swap(*name);
    }
    for (Node& node : graph_.nodes) {
      for (Binding& binding : node.bindings) swap(binding.buffer);
    }
  }

  void change_mode() { graph_.mode = random_.pick(std::array{Mode::prefill, Mode::decode, Mode::backward}); }

  /// Any op, on buffers whose shapes fit its letters.
  void append_node() {
    const OpSpec& spec = any(ops().specs()).second;
    Node node{.name = fmt::format("new{}", graph_.nodes.size()), .op = spec.name};
    std::map<char, Axis> axes;
    for (const AttrSpec& attr : spec.attrs) {
      if (!attr.fallback || random_.one_in(4)) set(node, attr);
    }
    if (node.attrs.contains("head_dim")) fit_heads(node, axes);
    for (const ArgSpec& arg : spec.args) {
      if (arg.optional && random_.one_in(2)) continue;
      std::string letters = arg.axes == any_axes ? std::string("abcd").substr(random_.below(5)) : arg.axes;
      if (arg.axes == any_axes) {
        std::ranges::shuffle(letters, random_.engine());
        node.attrs[axes_attr(arg)] = std::vector<double>(letters.begin(), letters.end());
      }
      node.bindings.push_back({arg.name, buffer_for(arg, letters, axes)});
    }
    graph_.nodes.push_back(std::move(node));
  }

 private:
  static const OpRegistry& ops() {
    static const OpRegistry registry;
    return registry;
  }

  template <class Items>
  std::ranges::range_reference_t<Items&> any(Items& items) {
    return *std::next(items.begin(), random_.below(std::ssize(items)));
  }
  Binding& any_binding() { return any(any(graph_.nodes).bindings); }
  int64_t rarely(int64_t value) { return random_.one_in(3) ? value : 1; }
  int64_t extent_of(const Axis& axis) const { return graph_.dimensions.at(axis.dim) * axis.mult; }

  Buffer& named(const std::string& name) {
    const auto found = std::ranges::find(graph_.buffers, name, &Buffer::name);
    return found == graph_.buffers.end() ? any(graph_.buffers) : *found;
  }

  /// Mostly one of the same shape.
  Buffer& like(const Buffer& model) {
    for (int tries = random_.one_in(5) ? 0 : 100; tries > 0; --tries) {
      if (Buffer& other = any(graph_.buffers); other.shape == model.shape) return other;
    }
    return any(graph_.buffers);
  }

  std::string add(Buffer buffer) {
    buffer.name = fmt::format("new{}", graph_.buffers.size());
    return graph_.buffers.emplace_back(std::move(buffer)).name;
  }

  void set(Node& node, const AttrSpec& attr) {
    const auto number = [&] {
      return random_.pick(std::array{0.0, 1.0, 2.0, 3.0, 16.0, 0.5, -1.0, 0x1p53, 1e300});
    };
    if (attr.type == AttrType::choice) {
      node.attrs[attr.name] = random_.pick(attr.choices);
    } else if (attr.type == AttrType::list) {
      std::vector<double> list(random_.below(5));
      std::ranges::generate(list, number);
      node.attrs[attr.name] = list;
    } else {
      node.attrs[attr.name] = number();
    }
  }

  void fit_heads(Node& node, std::map<char, Axis>& axes) {
    const int64_t head_dim = 1 + random_.below(40);
    const int64_t kv_heads = 1 + random_.below(3);
    const int64_t group = random_.pick(std::array{1, 2, 3, 97});
    node.attrs["head_dim"] = head_dim;
    axes = {{'d', {"one", head_dim}},
            {'g', {"one", kv_heads}},
            {'u', {"one", kv_heads * head_dim}},
            {'w', {"one", group * kv_heads * head_dim}}};
  }

  std::string buffer_for(const ArgSpec& arg, std::string_view letters, std::map<char, Axis>& axes) {
    Buffer buffer{.role = arg.direction == Direction::out ? Role::output
                          : arg.direction == Direction::state
                              ? random_.pick(std::array{Role::state, Role::grad})
                              : random_.pick(std::array{Role::input, Role::weight})};
    do buffer.dtype = random_.pick(dtypes);
    while ((bit(buffer.dtype) & arg.dtypes) == 0 || (is_quantized(buffer.dtype) && !random_.one_in(3)));
    if (buffer.dtype == DType::int32) buffer.role = Role::input;
    for (const char letter : letters) {
      const Axis fresh =
          random_.one_in(4) ? Axis{any(graph_.dimensions).first} : Axis{"one", random_.pick(extents)};
      buffer.shape.push_back(axes.emplace(letter, letter == 'o' ? Axis{"one"} : fresh).first->second);
    }
    const Buffer& present = like(buffer);
    const bool reuses = arg.direction != Direction::out && present.shape == buffer.shape && random_.one_in(2);
    return reuses ? present.name : add(std::move(buffer));
  }

  Graph& graph_;
  conformance::Random& random_;
};

}  // namespace

void mutate(Graph& graph, conformance::Random& random) {
  using M = Mutator;
  // Those that seldom spoil a graph come more often, so that many graphs run.
  constexpr std::array edits{
      &M::resize_dimension, &M::resize_dimension, &M::append_node, &M::append_node, &M::append_node,
      &M::bind_view,        &M::bind_view,        &M::rebind,      &M::rebind,      &M::change_attribute,
      &M::change_axis,      &M::change_dtype,     &M::change_role, &M::make_alias,  &M::bind_new_buffer,
      &M::drop_binding,     &M::change_op,        &M::swap_nodes,  &M::copy_node,   &M::change_condition,
      &M::rename,           &M::change_mode};
  Mutator mutator(graph, random);
  (mutator.*random.pick(edits))();
}

}  // namespace ck::test
