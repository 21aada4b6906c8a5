#include "model/blocks/mlp_and_experts.hpp"

#include <cmath>

#include "model/blocks/builder.hpp"

namespace ck {

Activation MlpAndExperts::add_nodes(GraphBuilder& builder, const Activation& input) const {
  const Activation dense =
      add_norm(builder, "dense_post_norm", mlp.add_nodes(builder, add_norm(builder, "mlp_norm", input)));
  const Activation router_input =
      builder.scaled("router_input", add_norm(builder, "router_norm", input), "router_multiplier",
                     1 / std::sqrt(static_cast<double>(builder.decoder().hidden_size)));
  const Activation routed =
      experts.add_routed(builder, add_norm(builder, "experts_norm", input), router_input);
  return builder.binary("mlp_and_experts", "add", dense, add_norm(builder, "experts_post_norm", routed));
}

}  // namespace ck
