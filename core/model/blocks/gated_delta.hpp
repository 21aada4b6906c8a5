#pragma once

#include <cstdint>
#include <string>

namespace ck {

struct Activation;
class GraphBuilder;

/// A short convolution, the gated delta rule, and a gated norm of each head. Its parts are "qkv" and
/// "delta_gate" or else "qkv_gate", "delta_beta" and "delta_dt" or else "delta_beta_dt", "delta_conv",
/// "delta_step", "delta_rate", "delta_norm" and "delta_out".
struct GatedDelta {
  static constexpr const char* name = "attention";

  int64_t key_heads = 0;
  int64_t value_heads = 0;
  int64_t key_dim = 0;
  int64_t value_dim = 0;
  int64_t taps = 0;
  /// As the `activation` op names them.
  std::string conv_activation = "silu";
  std::string gate_activation = "silu";
  /// Value head i takes key head i mod their number. Otherwise neighbours share one.
  bool tiled = false;
  /// "delta_rate" holds the logarithm of minus the rate.
  bool log_rate = false;

  /// Fails unless the sizes fit each other and the limits.
  void check() const;

  static void add_shared_nodes(GraphBuilder& /*builder*/) {}
  Activation add_nodes(GraphBuilder& builder, const Activation& input) const;
};

}  // namespace ck
