#include "model/adapter/module_names.hpp"

#include <algorithm>
#include <charconv>

#include "formats/stored_tensors.hpp"
#include "model/family.hpp"
#include "support/error.hpp"
#include "support/json.hpp"

namespace ck::peft {
namespace {

const Part& part_named(const Family& family, std::string_view name) {
  const auto found = std::ranges::find(family.parts, name, &Part::name);
  if (found == family.parts.end()) fail("the family {} has no part '{}'", family.name, name);
  return *found;
}

/// An edited graph may read one layer's tensors in another.
int layer_in_name(std::string_view tensor) {
  tensor.remove_prefix(std::min(tensor.find_first_of("0123456789"), tensor.size()));
  int layer = 0;
  std::from_chars(tensor.data(), tensor.data() + tensor.size(), layer);
  return layer;
}

const Part* part_in_any_format(const Family& family, const Source& source) {
  if (const Part* part = family.part_with(source.tensor)) return part;
  const auto found = std::ranges::find_if(family.parts, [&](const Part& part) {
    return StoredPart{std::string(part.gguf)}.in_layer(layer_in_name(source.tensor)) == module_of(source);
  });
  return found == family.parts.end() ? nullptr : &*found;
}

/// For a file that fuses Q, K and V where transformers does not, or the reverse.
const Part& regrouped(const Family& family, const Part& stored, int64_t rows, Source& source) {
  if (stored.name != "qkv") {
    source.first_row = rows * (stored.name == "q" ? 0 : stored.name == "k" ? 1 : 2);
    source.total_rows = 3 * rows;
    return part_named(family, "qkv");
  }
  const char* name = source.first_row == 0 ? "q" : source.first_row + rows == source.total_rows ? "v" : "k";
  source.first_row = source.total_rows = 0;
  return part_named(family, name);
}

bool is_attention_input(const Part& part) {
  return part.name == "q" || part.name == "k" || part.name == "v" || part.name == "qkv";
}

/// transformers holds the text of a multimodal model under one name, whichever its checkpoint has.
std::string as_held(std::string tensor, std::string_view stored) {
  constexpr std::string_view body = "model.";
  if (unwrapped_name(stored) != stored && tensor.starts_with(body))
    tensor.insert(body.size(), "language_model.");
  return tensor;
}

bool has_reordered_heads(const Graph& graph, int layer) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    const auto order = node.attrs.find("key_order");
    return node.layer == layer && order != node.attrs.end() && order->second == Value(std::string("tiled"));
  });
}

}  // namespace

bool is_altered_in_gguf(const Graph& graph, const Buffer& weight) {
  const Source source = source_of(weight);
  for (const Family& family : families_of(graph)) {
    if (family.part_with(source.tensor) != nullptr) return false;
    const Part* part = part_in_any_format(family, source);
    if (part == nullptr) continue;
    if (part->name.ends_with("norm")) return family.read_config(Json::parse("{}", "defaults")).norm.plus_one;
    return (part->name == "qkv" || part->name.starts_with("delta_")) &&
           has_reordered_heads(graph, weight.layer);
  }
  return false;
}

Source source_in_transformers(const Graph& graph, const Buffer& weight) {
  Source source = source_of(weight.alias_of.empty() ? weight : BufferIndex(graph).at(weight.alias_of));
  const std::string stored = source.tensor;
  const std::string suffix = stored.substr(module_of(source).size());
  const Families candidates = families_of(graph);
  for (const Family& family : candidates) {
    const Part* part = part_in_any_format(family, source);
    if (part == nullptr) continue;
    // A parameter that is no module, or a part that transformers has only within another.
    if ((suffix != ".weight" && suffix != ".bias") ||
        (part->safetensors.empty() && !is_attention_input(*part))) {
      source.tensor = as_held(unwrapped_name(stored), stored);
      return source;
    }
    // A checkpoint may hold either half of a tied pair.
    if (part->name == "embedding" || part->name == "head") {
      const bool tied_to =
          std::ranges::find(graph.buffers, weight.name, &Buffer::alias_of) != graph.buffers.end();
      if (tied_to || !weight.alias_of.empty()) part = &part_named(family, tied_to ? "embedding" : "head");
    }
    if (part->safetensors.empty()) part = &regrouped(family, *part, graph.shape_of(weight).at(0), source);
    source.tensor =
        as_held(StoredPart{std::string(part->safetensors)}.in_layer(layer_in_name(stored)) + suffix, stored);
    source.transpose = part->transposed && weight.shape.size() >= 2 && suffix == ".weight";
    source.interleaved_heads = 0;
    return source;
  }
  const std::string_view body = candidates.size() == 1 ? candidates.front().body_prefix : "model.";
  source.tensor = as_held(unwrapped_name(stored), stored);
  if (!source.tensor.starts_with(body)) source.tensor.insert(0, body);
  return source;
}

}  // namespace ck::peft
