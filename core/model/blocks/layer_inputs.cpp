#include "model/blocks/layer_inputs.hpp"

#include <cmath>

#include "model/blocks/builder.hpp"

namespace ck {

Activation LayerInputs::add_shared_nodes(GraphBuilder& builder, const Activation& embedding) const {
  const Decoder& decoder = builder.decoder();
  const std::string each = builder.dimension("layer_input", width, "hidden_size_per_layer_input");
  const std::string all = builder.dimension("layer_inputs", width * std::ssize(decoder.layers));
  // The scale comes before the projection, where there are fewer numbers.
  const Activation input = builder.scaled("layer_projection_input", embedding, "layer_projection_multiplier",
                                          1 / std::sqrt(static_cast<double>(decoder.hidden_size)));
  const Activation projected =
      add_norm(builder, "layer_projection_norm", builder.linear("layer_projection", input, all, false), each);

  const std::string table =
      builder.weight("layer_table", ".weight", {{builder.dimension("layer_vocab", table_rows)}, {all}});
  Activation rows = builder.node({"layer_table", embedding.rows, all}, "embedding",
                                 {{"table", table}, {"ids", names::tokens}});
  rows = builder.scaled("scaled_layer_table", rows, "layer_table_multiplier",
                        std::sqrt(static_cast<double>(width)));
  return builder.scaled("layer_inputs", builder.binary("layer_input_sums", "add", projected, rows),
                        "layer_input_multiplier", std::sqrt(0.5));
}

Activation LayerInputs::add_nodes(GraphBuilder& builder, const Activation& all,
                                  const Activation& hidden) const {
  const std::string each = builder.dimension("layer_input", width);
  const Activation own = builder.node({"layer_input", all.rows, each}, "columns", {{"input", all.buffer}},
                                      {{"first", builder.layer() * width}});
  const Activation gate = builder.activated(
      "layer_input_activated", builder.linear("layer_input_gate", hidden, each, false), activation);
  const Activation out = builder.linear(
      "layer_input_out", builder.binary("layer_input_gated", "mul", gate, own), hidden.width, false);
  return builder.binary("layer_input_residual", "add", hidden,
                        add_norm(builder, "layer_input_post_norm", out));
}

}  // namespace ck
