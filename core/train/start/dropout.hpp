// Where transformers and PEFT apply dropout.
#pragma once

#include <vector>

#include "autodiff/dropout.hpp"
#include "model/family.hpp"
#include "train/start/lora.hpp"

namespace ck {

/// Each rate that the graph's family has, with its value in the config.
std::vector<Dropout> dropouts_of(const Json& config, const Graph& graph);

/// In the order of the nodes. With `lora`, the graph is its own. Fails on a rate that is out of range, or
/// that has no place in the graph.
std::vector<DropoutSite> dropout_sites(const Graph& graph, std::span<const Dropout> rates, const Lora* lora);

}  // namespace ck
