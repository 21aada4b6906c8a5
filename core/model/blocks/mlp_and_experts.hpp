#pragma once

#include "model/blocks/experts.hpp"
#include "model/blocks/mlp.hpp"

namespace ck {

/// The sum of an MLP and of experts. Each has a norm before and after it, and the router has its own, so the
/// layer puts none before. Those parts are "mlp_norm", "dense_post_norm", "experts_norm", "experts_post_norm"
/// and "router_norm".
struct MlpAndExperts {
  static constexpr const char* name = "mlp";

  Mlp mlp;
  Experts experts;

  Activation add_nodes(GraphBuilder& builder, const Activation& input) const;
};

}  // namespace ck
