#include "model/blocks/experts.hpp"

#include <utility>

#include "model/blocks/builder.hpp"

namespace ck {
namespace {

ByName<Value> attributes_of(const Experts& experts, GraphBuilder& builder) {
  ByName<Value> attrs{{"top_k", builder.setting("num_experts_per_tok", experts.chosen)},
                      {"activation", experts.activation},
                      {"routing", experts.routing}};
  if (experts.sum_eps != 0) attrs["sum_eps"] = experts.sum_eps;
  if (experts.scale != 1) attrs["scale"] = experts.scale;
  if (experts.limit != 0) attrs["limit"] = experts.limit;
  if (experts.alpha != 0) attrs["alpha"] = experts.alpha;
  return attrs;
}

/// Half 0 is the gate.
Slice half_of_gate_up(const Experts& experts, int64_t half) {
  Slice slice{.part = "expert_gate_up", .first_row = half * experts.width, .total_rows = 2 * experts.width};
  if (experts.alternating) {
    slice.first_row = half;
    slice.run_rows = 1;
    slice.run_stride = 2;
  }
  return slice;
}

}  // namespace

Experts Experts::shaped_like(const Mlp& mlp) const {
  Experts shaped = *this;
  shaped.width = mlp.width;
  shaped.activation = mlp.activation;
  return shaped;
}

Activation Experts::add_routed(GraphBuilder& builder, const Activation& input,
                               const Activation& router_input) const {
  const std::string stack = builder.dimension("experts", count, "num_experts");
  const std::string inner = builder.dimension("expert_intermediate", width, "moe_intermediate_size");
  std::vector<Binding> inputs{{"input", input.buffer},
                              {"scores", builder.linear("router", router_input, stack, router_bias).buffer}};
  const auto bind = [&](const std::string& arg, const std::string& rows, const std::string& columns,
                        Slice slice) {
    slice.pieces = count;
    inputs.push_back({arg, builder.weight("expert_" + arg, ".weight", {{stack}, {rows}, {columns}}, slice)});
    if (bias)
      inputs.push_back({arg + "_bias", builder.weight("expert_" + arg, ".bias", {{stack}, {rows}}, slice)});
  };
  const bool fused = builder.stores("expert_gate_up", fused_gate_up);
  bind("gate", inner, input.width, fused ? half_of_gate_up(*this, 0) : Slice());
  bind("up", inner, input.width, fused ? half_of_gate_up(*this, 1) : Slice());
  bind("down", input.width, inner, {});
  for (const auto& [part, is_there] :
       {std::pair{"choice_bias", choice_bias}, std::pair{"expert_scale", expert_scale}}) {
    if (is_there) inputs.push_back({part, builder.weight(part, ".weight", {{stack}})});
  }
  return builder.node({"experts", input.rows, input.width}, "moe", std::move(inputs),
                      attributes_of(*this, builder));
}

Activation Experts::add_nodes(GraphBuilder& builder, const Activation& input) const {
  Activation routed = add_routed(builder, input, input);
  if (!shared) return routed;
  Activation always = shared->add_nodes(builder, input, "shared_");
  if (weighs_shared) {
    const Activation weight = builder.linear("shared_weight", input, builder.dimension("one", 1), false);
    always = builder.binary("shared_weighed", "mul_groups", always,
                            builder.activated("shared_weight_sigmoid", weight, "sigmoid"));
  }
  return builder.binary("all_experts", "add", routed, always);
}

}  // namespace ck
