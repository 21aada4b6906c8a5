// What transformers, and so an adapter, calls a graph's weights.
#pragma once

#include <string>

#include "ir/graph.hpp"

namespace ck::peft {

/// Where a weight lies in transformers' own model, whatever checkpoint the graph reads.
Source source_in_transformers(const Graph& graph, const Buffer& weight);

/// Whether the weight comes from a GGUF file whose converter changed its values or their order, in a way that
/// source_in_transformers cannot say.
bool is_altered_in_gguf(const Graph& graph, const Buffer& weight);

/// Such as "model.norm" for "model.norm.weight".
inline std::string module_of(const Source& source) {
  return source.tensor.substr(0, source.tensor.rfind('.'));
}

}  // namespace ck::peft
