#include "model/blocks/gated_delta.hpp"

#include <utility>

#include "model/blocks/builder.hpp"
#include "model/blocks/recurrence.hpp"
#include "support/error.hpp"

namespace ck {

void GatedDelta::check() const {
  if (value_heads % key_heads != 0)
    fail("the delta rule's {} key heads do not divide its {} value heads", key_heads, value_heads);
  if (const int64_t columns = 2 * key_heads * key_dim + value_heads * value_dim; columns > max_width)
    fail("the delta rule's heads have {} columns in all; the limit is {}", columns, max_width);
}

Activation GatedDelta::add_nodes(GraphBuilder& builder, const Activation& input) const {
  const int64_t values = value_heads * value_dim;
  const std::string heads = builder.dimension("delta_heads", value_heads, "linear_num_value_heads");
  const std::string value_width = builder.dimension("delta_width", values);
  const std::string head_width = builder.dimension("delta_value_dim", value_dim, "linear_value_head_dim");
  // The widest come first, as the planner joins products in threes.
  const auto [qkv, gate] = builder.linear_pair(
      "qkv_gate", input, {"qkv", builder.dimension("delta_qkv_width", 2 * key_heads * key_dim + values)},
      {"delta_gate", value_width});
  const auto [beta, dt] =
      builder.linear_pair("delta_beta_dt", input, {"delta_beta", heads}, {"delta_dt", heads});

  const Activation mixed =
      add_convolution(builder, "delta_conv", qkv, {.taps = taps, .activation = conv_activation});
  const Slice rate{.transform = log_rate ? Transform::minus_exp : Transform::none};
  const std::string key_width = builder.dimension("delta_key_dim", key_dim, "linear_key_head_dim");
  const Activation scanned =
      builder.node({"delta", input.rows, value_width}, "gated_delta",
                   {{"input", mixed.buffer},
                    {"positions", names::positions},
                    {"state", add_slots(builder, "delta_state", {{heads}, {key_width}, {head_width}})},
                    {"dt", dt.buffer},
                    {"dt_bias", builder.weight("delta_step", ".weight", {{heads}})},
                    {"rate", builder.weight("delta_rate", ".weight", {{heads}}, rate)},
                    {"beta", beta.buffer}},
                   {{"key_order", std::string(tiled ? "tiled" : "grouped")}});

  const Activation normed =
      add_norm(builder, {.eps = builder.decoder().norm.eps}, "delta_norm", scanned, head_width);
  const Activation gated = builder.unary("delta_gated", "activation", gate, {{"factor", normed.buffer}},
                                         {{"function", gate_activation}});
  return builder.linear("delta_out", gated, input.width, false);
}

}  // namespace ck
