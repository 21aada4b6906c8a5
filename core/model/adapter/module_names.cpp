#include "model/adapter/module_names.hpp"

#include <algorithm>
#include <charconv>

#include "formats/stored_tensors.hpp"
#include "model/family.hpp"
#include "support/error.hpp"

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

}  // namespace

Source source_in_transformers(const Graph& graph, const Buffer& weight) {
  Source source = source_of(weight.alias_of.empty() ? weight : BufferIndex(graph).at(weight.alias_of));
  const std::string suffix = source.tensor.substr(module_of(source).size());
  const Families candidates = families_of(graph);
  for (const Family& family : candidates) {
    const Part* part = part_in_any_format(family, source);
    if (part == nullptr) continue;
    // A checkpoint may hold either half of a tied pair.
    if (part->name == "embedding" || part->name == "head") {
      const bool tied_to =
          std::ranges::find(graph.buffers, weight.name, &Buffer::alias_of) != graph.buffers.end();
      if (tied_to || !weight.alias_of.empty()) part = &part_named(family, tied_to ? "embedding" : "head");
    }
    if (part->safetensors.empty()) part = &regrouped(family, *part, graph.shape_of(weight).at(0), source);
    source.tensor =
        StoredPart{std::string(part->safetensors)}.in_layer(layer_in_name(source.tensor)) + suffix;
    source.transpose = part->transposed && weight.shape.size() == 2;
    source.interleaved_heads = 0;
    return source;
  }
  const std::string_view body = candidates.size() == 1 ? candidates.front().body_prefix : "model.";
  if (!source.tensor.starts_with(body)) source.tensor.insert(0, body);
  return source;
}

}  // namespace ck::peft
