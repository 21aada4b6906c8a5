#include "model/matching.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "ops/precision.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

bool reads_tensor(const Buffer& buffer) { return buffer.role == Role::weight && buffer.alias_of.empty(); }

bool is_derived(const std::string& tensor, Families candidates) {
  return std::ranges::any_of(candidates, [&](const Family& family) {
    return std::ranges::any_of(family.derived_tensors, [&](auto end) { return tensor.ends_with(end); });
  });
}

// A multimodal model's towers in a GGUF file, and the layers that predict further tokens.
constexpr std::array other_models{"v.", "a.", "mm.", "mtp.", "model.mtp."};

// These take the place of the head, and so lie outside the text model as it does.
constexpr std::array classifier_heads{"score.", "classifier."};

/// The first of its pieces, if it has any.
const StoredTensor* find_tensor(std::string name, const ByName<StoredTensor>& tensors) {
  if (const size_t number = name.find("{}"); number != std::string::npos) name.replace(number, 2, "0");
  const auto found = tensors.find(name);
  return found == tensors.end() ? nullptr : &found->second;
}

bool is_wrapped(const std::string& tensor) { return unwrapped_name(tensor) != tensor; }

bool starts_with_any(const std::string& tensor, const auto& starts) {
  const std::string name = unwrapped_name(tensor);
  return std::ranges::any_of(starts, [&](const auto& start) { return name.starts_with(start); });
}

std::string stored_matrix(const Decoder& decoder, const char* part, const StoredTensors& checkpoint) {
  const std::string usual = decoder.parts.at(part).name + ".weight";
  return find_stored(usual, families_named(decoder.family), checkpoint.tensors()).name;
}

// As in transformers: either tensor may stand for both, and two that differ stay apart.
void settle_tied_head(Decoder& decoder, const std::string& head, const StoredTensors& checkpoint) {
  const std::string embedding = stored_matrix(decoder, "embedding", checkpoint);
  if (!checkpoint.tensors().contains(head)) return;
  if (!checkpoint.tensors().contains(embedding)) {
    decoder.parts.at("embedding") = decoder.parts.at("head");
  } else if (!checkpoint.identical(embedding, head)) {
    decoder.tied_head = false;
    if (decoder.may_tie_head) return;
    warn("{}: tie_word_embeddings is true, but '{}' differs from '{}'; using both as stored",
         checkpoint.path().string(), head, embedding);
  }
}

void adopt_dtypes(Graph& graph, const StoredTensors& checkpoint) {
  const ByName<ck_dtype_set> accepted = matrix_dtypes(graph);
  ByName<DType> matrices;
  for (const Buffer& buffer : graph.buffers) {
    if (!reads_tensor(buffer)) continue;
    checkpoint.check(buffer, graph.shape_of(buffer));
    if (!accepted.contains(buffer.name)) continue;
    const DType stored = checkpoint.stored_dtype(buffer);
    matrices[buffer.name] = (accepted.at(buffer.name) & bit(stored)) != 0 ? stored : DType::fp32;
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

StoredName find_stored(const std::string& name, Families candidates, const ByName<StoredTensor>& tensors) {
  if (const StoredTensor* tensor = find_tensor(name, tensors)) return {name, tensor};
  for (const Family& family : candidates) {
    for (const std::string& other : spellings_of(name, family.body_prefix)) {
      if (const StoredTensor* tensor = find_tensor(other, tensors)) return {other, tensor};
    }
  }
  return {name};
}

Graph build_graph(Decoder decoder, const StoredTensors& checkpoint) {
  const std::string head = decoder.parts.contains("head") ? stored_matrix(decoder, "head", checkpoint) : "";
  decoder.tied_head |= decoder.may_tie_head;
  if (decoder.tied_head && !head.empty()) settle_tied_head(decoder, head, checkpoint);
  const Families family = families_named(decoder.family);
  Graph graph = build_graph(
      decoder, [&](const std::string& name) { return find_stored(name, family, checkpoint.tensors()); });
  adopt_dtypes(graph, checkpoint);

  std::vector<std::string> unused = unused_tensors(graph, checkpoint);
  std::erase(unused, head);  // A copy of the embedding.
  std::erase_if(unused, [&](const std::string& name) { return starts_with_any(name, decoder.idle_tensors); });
  if (!unused.empty()) {
    fail("{}: the config leaves tensor {} unused, so it describes another model", checkpoint.path().string(),
         summarise(unused));
  }
  return graph;
}

void adopt_tensor_names(Graph& graph, const StoredTensors& checkpoint) {
  const Families candidates = families_of(graph);
  for (Buffer& buffer : graph.buffers) {
    if (buffer.source && !reads_further_file(buffer))
      buffer.source->tensor = find_stored(buffer.source->tensor, candidates, checkpoint.tensors()).name;
  }
}

std::vector<std::string> unused_tensors(const Graph& graph, const StoredTensors& checkpoint) {
  std::set<std::string> used;
  for (const Buffer& buffer : graph.buffers) {
    if (!reads_tensor(buffer) || reads_further_file(buffer)) continue;
    for (const std::string& tensor : tensors_of(source_of(buffer))) used.insert(tensor);
  }
  // Where the text model has a name of its own, all outside it but the head is for other kinds of input.
  const bool wrapped = std::ranges::any_of(used, is_wrapped);
  const Families candidates = families_of(graph);
  std::vector<std::string> unused;
  for (const auto& entry : checkpoint.tensors()) {
    const std::string& name = entry.first;
    if (used.contains(name) || is_derived(name, candidates) || starts_with_any(name, other_models)) continue;
    const bool is_head = find_part(candidates, name) != nullptr || starts_with_any(name, classifier_heads);
    if (!wrapped || is_wrapped(name) || is_head) unused.push_back(name);
  }
  return unused;
}

std::string summarise(const std::vector<std::string>& tensors) {
  if (tensors.size() == 1) return fmt::format("'{}'", tensors.front());
  return fmt::format("'{}' and {} more", tensors.front(), tensors.size() - 1);
}

}  // namespace ck
