#include "model/matching.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "ops/precision.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

constexpr std::array<std::string_view, 2> body_prefixes{"model.", "transformer."};

// Older checkpoints store masks and frequencies, which follow from the config. Those of a GGUF file
// become attributes.
constexpr std::array<std::string_view, 4> derived_suffixes{".attn.bias", ".attn.masked_bias",
                                                           "rotary_emb.inv_freq", "rope_freqs.weight"};

bool reads_tensor(const Buffer& buffer) { return buffer.role == Role::weight && buffer.alias_of.empty(); }

// As in transformers: either tensor may stand for both, and two that differ stay apart.
void settle_tied_head(Decoder& decoder, const std::string& head, const StoredTensors& checkpoint) {
  const std::string embedding = stored_name(decoder.parts.embedding + ".weight", checkpoint);
  if (!checkpoint.tensors().contains(head)) return;
  if (!checkpoint.tensors().contains(embedding)) {
    decoder.parts.embedding = decoder.parts.head;
  } else if (!checkpoint.identical(embedding, head)) {
    warn("{}: tie_word_embeddings is true, but '{}' differs from '{}'; using both as stored",
         checkpoint.path().string(), head, embedding);
    decoder.tied_head = false;
  }
}

void adopt_dtypes(Graph& graph, const StoredTensors& checkpoint) {
  ByName<DType> matrices;
  for (const Buffer& buffer : graph.buffers) {
    if (!reads_tensor(buffer)) continue;
    checkpoint.check(buffer, graph.shape_of(buffer));
    if (buffer.shape.size() == 2) matrices[buffer.name] = *checkpoint.at(buffer.source->tensor).dtype;
  }
  // This settles the caches, before each matrix takes its own type.
  const bool all_fp32 = std::ranges::all_of(matrices, [](const auto& m) { return m.second == DType::fp32; });
  set_weight_dtype(graph, all_fp32 ? DType::fp32 : DType::fp16);
  for (Buffer& buffer : graph.buffers) {
    const auto matrix = matrices.find(buffer.alias_of.empty() ? buffer.name : buffer.alias_of);
    if (matrix != matrices.end()) buffer.dtype = matrix->second;
  }
}

}  // namespace

std::string stored_name(const std::string& name, const StoredTensors& checkpoint) {
  if (checkpoint.tensors().contains(name)) return name;
  for (const std::string_view prefix : body_prefixes) {
    std::string other = name.starts_with(prefix) ? name.substr(prefix.size()) : std::string(prefix) + name;
    if (checkpoint.tensors().contains(other)) return other;
  }
  return name;
}

Graph build_graph(Decoder decoder, const StoredTensors& checkpoint) {
  const std::string head = stored_name(decoder.parts.head + ".weight", checkpoint);
  if (decoder.tied_head) settle_tied_head(decoder, head, checkpoint);
  Graph graph = build_graph(decoder);
  adopt_tensor_names(graph, checkpoint);
  adopt_dtypes(graph, checkpoint);

  std::vector<std::string> unused = unused_tensors(graph, checkpoint);
  std::erase(unused, head);  // A copy of the embedding.
  if (!unused.empty()) {
    fail("{}: the config leaves tensor {} unused, so it describes another model", checkpoint.path().string(),
         summarise(unused));
  }
  return graph;
}

void adopt_tensor_names(Graph& graph, const StoredTensors& checkpoint) {
  for (Buffer& buffer : graph.buffers) {
    if (buffer.source) buffer.source->tensor = stored_name(buffer.source->tensor, checkpoint);
  }
}

std::vector<std::string> unused_tensors(const Graph& graph, const StoredTensors& checkpoint) {
  std::set<std::string> used;
  for (const Buffer& buffer : graph.buffers) {
    if (reads_tensor(buffer)) used.insert(source_of(buffer).tensor);
  }
  std::vector<std::string> unused;
  for (const auto& entry : checkpoint.tensors()) {
    const std::string& name = entry.first;
    const bool derived = std::ranges::any_of(derived_suffixes, [&](auto end) { return name.ends_with(end); });
    if (!derived && !used.contains(name)) unused.push_back(name);
  }
  return unused;
}

std::string summarise(const std::vector<std::string>& tensors) {
  if (tensors.size() == 1) return fmt::format("'{}'", tensors.front());
  return fmt::format("'{}' and {} more", tensors.front(), tensors.size() - 1);
}

}  // namespace ck
