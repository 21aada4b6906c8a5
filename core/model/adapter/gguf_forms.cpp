#include "model/adapter/gguf_forms.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "ir/source_layout.hpp"
#include "model/adapter/module_names.hpp"
#include "model/config.hpp"
#include "model/family.hpp"

namespace ck::peft {

bool has_reordered_heads(const Graph& graph, const Buffer& weight) {
  const auto node = std::ranges::find_if(graph.nodes, [&](const Node& candidate) {
    const auto order = candidate.attrs.find("key_order");
    return candidate.layer == weight.layer && order != candidate.attrs.end() &&
           order->second == Value(std::string("tiled"));
  });
  if (node == graph.nodes.end()) return false;
  const Part* part = find_part(families_of(graph), source_in_transformers(graph, weight).tensor);
  if (part == nullptr || part->name == "delta_norm" ||
      (part->name != "qkv" && !part->name.starts_with("delta_")))
    return false;

  // The two orders are one if each key head has one value head, or one has all.
  const BufferIndex buffers(graph);
  const Shape state = graph.shape_of(buffers.at(node->bound("state")));
  const int64_t columns = graph.shape_of(buffers.at(node->bound("input"))).at(1);
  const int64_t value_heads = state.at(1);
  const int64_t key_heads = (columns - value_heads * state.at(3)) / (2 * state.at(2));
  return key_heads != value_heads && key_heads != 1;
}

std::optional<Transform> VectorTransforms::of(const Buffer& weight) {
  const Source stored = source_of(weight);
  const Families families = families_of(graph_);
  const Source source = source_in_transformers(graph_, weight);
  const Part* part = find_part(families, source.tensor);
  if (part == nullptr || find_part(families, stored.tensor) != nullptr || source.tensor.ends_with(".bias"))
    return stored.transform;
  if (families.size() != 1) return std::nullopt;

  if (!usual_) {
    const std::string config = fmt::format(R"({{"model_type": "{}"}})", families.front().name);
    usual_ = build_graph(read_config(Json::parse(config, "the family's defaults")));
  }
  for (const Buffer& buffer : usual_->buffers) {
    if (buffer.source && find_part(families, buffer.source->tensor) == part) return buffer.source->transform;
  }
  return std::nullopt;
}

}  // namespace ck::peft
