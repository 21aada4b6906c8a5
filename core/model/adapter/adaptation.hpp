// Holds an adapter's tensors against a model's weights.
#pragma once

#include <string>

#include "formats/stored_tensors.hpp"
#include "model/adapter/settings.hpp"

namespace ck::peft {

/// Two fp32 weights that read the adapter. B's source has the scale.
struct LowRank {
  /// [rank, k], or for a table [entries, rank]. The parts of a fused module share it.
  Buffer a;
  /// [n, rank].
  Buffer b;
  bool of_table = false;
};

struct Adaptation {
  /// The model, with the weights that the adapter holds whole in place of its own.
  Graph graph;
  /// By the name of the weight that they add to.
  ByName<LowRank> updates;
};

/// Fails unless every tensor is used, and the settings and the tensors agree. Reads data only to compare
/// the two halves of a tied pair.
Adaptation match_adapter(const Graph& base, const AdapterSettings& settings, const StoredTensors& tensors);

}  // namespace ck::peft
