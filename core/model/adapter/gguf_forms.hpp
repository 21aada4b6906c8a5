// What llama.cpp's converter does to weights, which an adapter's tensors have not been through.
#pragma once

#include <optional>

#include "ir/graph.hpp"

namespace ck::peft {

/// Whether the weight's rows or columns follow value heads that the converter has put in another order.
bool has_reordered_heads(const Graph& graph, const Buffer& weight);

/// Tells what a vector of the graph is of transformers' tensor, such as 1 + w. A GGUF file holds the result,
/// so the graph's own source does not say it.
class VectorTransforms {
 public:
  explicit VectorTransforms(const Graph& graph) : graph_(graph) {}

  /// Empty if it is not known.
  std::optional<Transform> of(const Buffer& weight);

 private:
  const Graph& graph_;
  /// The graph of the family's default config, once it is needed.
  std::optional<Graph> usual_;
};

}  // namespace ck::peft
