#include "model/blocks/mlp.hpp"

#include "model/blocks/builder.hpp"

namespace ck {

Activation Mlp::add_nodes(GraphBuilder& builder, const Activation& input, const std::string& prefix) const {
  builder.graph().meta["gated_mlp"] = gated;
  const std::string inner_width = builder.dimension("intermediate", width, "intermediate_size");
  const auto project = [&](const char* part, int64_t first_row) {
    Slice slice;
    if (builder.stores(prefix + "gate_up", fused_gate_up))
      slice = {.part = prefix + "gate_up", .first_row = first_row, .total_rows = 2 * width};
    return builder.linear(prefix + part, input, inner_width, bias, slice);
  };
  const Activation gate = gated ? project("gate", 0) : Activation();
  const Activation up = project("up", width);
  Activation inner = builder.activated(prefix + "activated", gated ? gate : up, activation);
  if (gated) inner = builder.binary(prefix + "gated", "mul", inner, up);
  return builder.linear(prefix + "down", inner, input.width, bias);
}

}  // namespace ck
