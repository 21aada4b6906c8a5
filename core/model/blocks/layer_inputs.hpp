#pragma once

#include <cstdint>
#include <string>

namespace ck {

struct Activation;
class GraphBuilder;

/// A few numbers for each token and layer, from a table and from the token's embedding. The layer's output
/// gates them, and they add to it. The parts are "layer_table", "layer_projection" and
/// "layer_projection_norm", and in each layer "layer_input_gate", "layer_input_out" and
/// "layer_input_post_norm".
struct LayerInputs {
  /// Of one layer's.
  int64_t width = 0;
  int64_t table_rows = 0;
  /// Of the gate.
  std::string activation;

  /// Those of all layers, side by side.
  Activation add_shared_nodes(GraphBuilder& builder, const Activation& embedding) const;
  /// The residual stream, with the builder's layer's share of `all`.
  Activation add_nodes(GraphBuilder& builder, const Activation& all, const Activation& hidden) const;
};

}  // namespace ck
