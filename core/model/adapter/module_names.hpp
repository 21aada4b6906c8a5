// What transformers, and so an adapter, calls a graph's weights.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.hpp"

namespace ck::peft {

/// Where a weight may lie in transformers' text model, whatever checkpoint the graph reads. The usual place
/// is the first. There are others where modules were renamed, or where a GGUF file does not tell its family.
std::vector<Source> sources_in_transformers(const Graph& graph, const Buffer& weight);

inline Source source_in_transformers(const Graph& graph, const Buffer& weight) {
  return sources_in_transformers(graph, weight).front();
}

/// Such as "model.norm" for "model.norm.weight".
inline std::string module_of(const Source& source) {
  return source.tensor.substr(0, source.tensor.rfind('.'));
}

/// How the names of the text model start. A multimodal model holds it among its towers.
struct Spelling {
  std::string_view body = "model.";
  std::string_view head = "lm_head";

  /// The spelling that a tensor's name shows, unless that is the text model's own.
  static std::optional<Spelling> shown_by(std::string_view tensor);
  /// `name` is as in the text model alone.
  std::string of(std::string name) const;
};

/// That of transformers 5, for a config with a `text_config`.
inline constexpr Spelling wrapped_spelling{.body = "model.language_model."};

/// Whether the tensor serves images or sound, and has no bearing on text.
bool is_in_tower(std::string_view tensor);

}  // namespace ck::peft
