#include "train/start/lora.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "formats/stored_tensors.hpp"
#include "ir/graph_editor.hpp"
#include "model/adapter/gguf_forms.hpp"
#include "model/adapter/module_names.hpp"
#include "model/family.hpp"
#include "model/random_weights.hpp"
#include "support/error.hpp"
#include "train/start/experts.hpp"

namespace ck {
namespace {

constexpr const char* rank_dimension = "lora_rank";

bool is_named(std::string_view module, const std::string& target) {
  return module == target || module.ends_with("." + target);
}

/// Rebuilds the list of nodes, with an adapter after each linear node that is a target.
class Adaptation {
 public:
  Adaptation(const Graph& base, Lora& lora) : base_(base), buffers_(base), lora_(lora) {}

  void run() {
    lora_.graph.nodes.clear();
    if (!lora_.graph.dimensions.emplace(rank_dimension, lora_.options.rank).second ||
        std::ranges::any_of(base_.buffers, reads_adapter)) {
      fail("the graph has adapters already");
    }
    for (const Node& node : base_.nodes) {
      lora_.graph.nodes.push_back(node);
      if (node.layer != no_layer) about("node '" + node.name + "'", [&] { visit(node); });
    }
    if (modules_.empty()) fail("the graph's layers have no linear node to put an adapter on");
    for (const std::string& target : lora_.options.target_modules) check_target(target);
    if (has_experts(base_)) notify("The experts stay frozen, as they cannot take adapters.");
    if (!reordered_.empty()) {
      warn("no adapter is put on {}, which the GGUF file holds in another order than PEFT does",
           fmt::join(reordered_, ", "));
    }
  }

 private:
  void visit(const Node& node) {
    if (node.op == "gated_linear" || node.op == "qkv_linear") fail("a fused node cannot take an adapter");
    if (node.op != "linear") return;
    const Buffer& weight = buffers_.storage(node.bound("weight"));
    if (weight.role != Role::weight) return;
    const peft::Spelling spelling = lora_.options.is_wrapped ? peft::wrapped_spelling : peft::Spelling();
    const std::string module = spelling.of(peft::module_of(peft::source_in_transformers(base_, weight)));
    const auto& targets = lora_.options.target_modules;
    const auto is_this = [&](const std::string& target) { return is_named(module, target); };
    // A map that the graph's author has added is in no family's table.
    const Part* part = find_part(families_of(base_), module + ".weight");
    const bool by_default = part == nullptr || part->lora;
    const bool is_plain_router = !by_default && part->name == "router";
    if (!is_plain_router) modules_.insert(module);
    if (targets.empty() ? !by_default : std::ranges::none_of(targets, is_this)) return;
    if (is_plain_router)
      fail("the router '{}' cannot take an adapter, as it is no linear module in transformers", module);
    if (!peft::has_reordered_heads(base_, weight)) return adapt(node, weight, module);
    if (!targets.empty())
      fail("the GGUF file holds '{}' in another order than PEFT does; use the base in safetensors", module);
    reordered_.insert(short_name(module));
  }

  // The scale goes on the narrow A(x), and B's node adds the frozen product in passing.
  void adapt(const Node& node, const Buffer& weight, const std::string& module) {
    if (activates(node, base_)) fail("a node with an activation cannot take an adapter");
    const Buffer& out = buffers_.at(node.bound("out"));
    const std::string frozen = add_buffer(node, {.name = node.name + ".frozen", .shape = out.shape});
    std::ranges::find(lora_.graph.nodes.back().bindings, "out", &Binding::arg)->buffer = frozen;

    Source a = {.tensor = fmt::format("base_model.model.{}.lora_A.weight", module)};
    Source b = peft::source_in_transformers(base_, weight);
    b.tensor = fmt::format("base_model.model.{}.lora_B.weight", module);
    b.file.clear();
    b.transpose = false;
    b.transform = Transform::none;
    if (b.pieces != 0 || b.row_axis.value_or(0) != 0)
      fail("a matrix that is stored in pieces or cut by columns cannot take an adapter");
    const Adapter adapter{module, weight.name,
                          matrix(node, ".lora_a", {{rank_dimension}, weight.shape[1]}, a),
                          matrix(node, ".lora_b", {weight.shape[0], {rank_dimension}}, b)};
    const std::string input = narrow_input(node, adapter.a);
    add_node(node, ".lora", "linear",
             {{"input", input}, {"weight", adapter.b}, {"residual", frozen}, {"out", out.name}});
    if (adapted_.insert(adapter.b).second) lora_.adapters.push_back(adapter);
  }

  /// scale * A(x), which the parts of a fused module share.
  std::string narrow_input(const Node& node, const std::string& a) {
    const std::string input(node.bound("input"));
    std::string& scaled = narrowed_[{input, a}];
    if (!scaled.empty()) return scaled;
    const std::vector<Axis> shape{buffers_.at(input).shape.front(), {rank_dimension}};
    const std::string narrow = add_buffer(node, {.name = node.name + ".lora_narrow", .shape = shape});
    scaled = add_buffer(node, {.name = node.name + ".lora_scaled", .shape = shape});
    add_node(node, ".lora_narrow", "linear", {{"input", input}, {"weight", a}, {"out", narrow}});
    add_node(node, ".lora_scaled", "cast", {{"input", narrow}, {"out", scaled}},
             {{"scale", lora_.options.scale()}});
    return scaled;
  }

  /// The one buffer for these rows of a PEFT tensor.
  std::string matrix(const Node& node, const char* suffix, std::vector<Axis> shape, const Source& source) {
    std::string& name = matrices_[{source.tensor, source.first_row}];
    if (name.empty()) {
      name = add_buffer(
          node,
          {.name = node.name + suffix, .role = Role::weight, .shape = std::move(shape), .source = source});
    }
    return name;
  }

  std::string add_buffer(const Node& node, Buffer buffer) {
    buffer.layer = node.layer;
    return lora_.graph.buffers.emplace_back(std::move(buffer)).name;
  }

  void add_node(const Node& node, const char* suffix, const char* op, std::vector<Binding> bindings,
                ByName<Value> attrs = {}) {
    lora_.graph.nodes.push_back(
        {node.name + suffix, node.layer, op, std::move(bindings), std::move(attrs), node.condition});
  }

  void check_target(const std::string& target) const {
    std::set<std::string> known;
    for (const std::string& module : modules_) {
      if (is_named(module, target)) return;
      known.insert(short_name(module));
    }
    fail("no linear module in the layers is named '{}'; there are {}{}", target, fmt::join(known, ", "),
         has_experts(base_) ? ". The experts cannot take adapters" : "");
  }

  const Graph& base_;
  BufferIndex buffers_;
  Lora& lora_;
  std::set<std::string> modules_;
  std::set<std::string> adapted_;
  std::set<std::string> reordered_;
  std::map<std::pair<std::string, int64_t>, std::string> matrices_;
  std::map<std::pair<std::string, std::string>, std::string> narrowed_;
};

class NewAdapters final : public WeightSource {
 public:
  NewAdapters(std::shared_ptr<const WeightSource> base, const Lora& lora, uint64_t seed)
      : base_(std::move(base)), random_(seed) {
    // Random weights lie within sqrt(3 / k).
    for (const Adapter& adapter : lora.adapters) {
      factors_[adapter.a] = 1 / std::sqrt(3.0F);
      factors_[adapter.b] = 0;
    }
  }

  void check(const Buffer& weight, const Shape& shape) const override {
    if (!factors_.contains(weight.name)) return base_->check(weight, shape);
    if (weight.dtype != DType::fp32) fail("weight '{}': an adapter must be fp32", weight.name);
  }

  RowReader open(const Buffer& weight, const Shape& shape) const override {
    const auto found = factors_.find(weight.name);
    if (found == factors_.end()) return base_->open(weight, shape);
    check(weight, shape);
    return [read = random_.open(weight, shape), factor = found->second, columns = shape[1]](
               int64_t first, int64_t rows, std::byte* out) {
      read(first, rows, out);
      for (float& value : std::span(reinterpret_cast<float*>(out), rows * columns)) {
        value = factor == 0 ? 0 : value * factor;
      }
    };
  }

  bool reads_in_place(const Buffer& weight) const override {
    return !factors_.contains(weight.name) && base_->reads_in_place(weight);
  }

 private:
  std::shared_ptr<const WeightSource> base_;
  RandomWeights random_;
  ByName<float> factors_;
};

}  // namespace

std::string short_name(const std::string& module) { return module.substr(module.rfind('.') + 1); }

std::set<std::string, std::less<>> Lora::trained() const {
  std::set<std::string, std::less<>> names;
  for (const Adapter& adapter : adapters) names.insert({adapter.a, adapter.b});
  return names;
}

Lora add_adapters(const Graph& base, LoraOptions options) {
  if (options.rank < 1 || options.rank > max_lora_rank) {
    fail("the rank of an adapter must be from 1 to {}, not {}", max_lora_rank, options.rank);
  }
  if (!std::isfinite(options.alpha) || options.alpha <= 0) {
    fail("the alpha of an adapter must be above 0, not {}", options.alpha);
  }
  Lora lora{std::move(options), base};
  Adaptation(base, lora).run();
  return lora;
}

std::shared_ptr<const WeightSource> with_new_adapters(std::shared_ptr<const WeightSource> base,
                                                      const Lora& lora, uint64_t seed) {
  return std::make_shared<NewAdapters>(std::move(base), lora, seed);
}

}  // namespace ck
