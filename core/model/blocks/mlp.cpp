#include "model/blocks/mlp.hpp"

#include "model/blocks/builder.hpp"

namespace ck {

Activation Mlp::add_nodes(GraphBuilder& builder, const Activation& input) const {
  builder.graph().meta["gated_mlp"] = gated;
  const std::string inner_width = builder.dimension("intermediate", width, "intermediate_size");
  const Activation gate = gated ? builder.linear("gate", input, inner_width, bias) : Activation();
  const Activation up = builder.linear("up", input, inner_width, bias);
  Activation inner =
      builder.unary("activated", "activation", gated ? gate : up, {}, {{"function", activation}});
  if (gated) inner = builder.binary("gated", "mul", inner, up);
  return builder.linear("down", inner, input.width, bias);
}

}  // namespace ck
