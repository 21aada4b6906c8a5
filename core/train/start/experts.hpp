// What training leaves undone in a mixture of experts.
#pragma once

#include <algorithm>

#include "ir/graph.hpp"
#include "support/json.hpp"

namespace ck {

inline bool has_experts(const Graph& graph) { return std::ranges::count(graph.nodes, "moe", &Node::op) != 0; }

/// With `output_router_logits`, transformers adds a loss that spreads the tokens over the experts.
inline void refuse_router_loss(const Json& config, const Graph& graph) {
  if (has_experts(graph) && config.boolean_or("output_router_logits", false) &&
      config.number_or("router_aux_loss_coef", 1) != 0) {
    config.at("output_router_logits")
        .reject(
            "the routers' load-balancing loss is not supported; set it to false to train without that loss");
  }
}

}  // namespace ck
