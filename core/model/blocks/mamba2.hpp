#pragma once

#include <cstdint>
#include <string>

namespace ck {

struct Activation;
class GraphBuilder;

/// A short convolution, Mamba-2's scan, a gate, and a norm of each group. Its parts are "mamba_in", which
/// stacks the gate, x, B, C and dt, "mamba_conv", "mamba_step", "mamba_rate", "mamba_skip", "mamba_norm" and
/// "mamba_out".
struct Mamba2 {
  static constexpr const char* name = "attention";

  /// Of all heads together.
  int64_t width = 0;
  int64_t heads = 0;
  int64_t groups = 0;
  int64_t state_size = 0;
  int64_t taps = 0;
  /// As the `activation` op names it.
  std::string conv_activation = "silu";
  bool conv_bias = false;
  bool projection_bias = false;
  /// As in the `mamba2_scan` op.
  double min_step = 0;
  double max_step = 0;
  /// "mamba_rate" holds the logarithm of minus the rate.
  bool log_rate = false;

  /// Why its sizes do not fit each other or the limits. Empty if they do.
  std::string flaw() const;

  static void add_shared_nodes(GraphBuilder& /*builder*/) {}
  Activation add_nodes(GraphBuilder& builder, const Activation& input) const;
};

}  // namespace ck
