#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/blocks/mlp.hpp"

namespace ck {

/// Gated MLPs, of which a router chooses a few for each token. Its parts are "router", "expert_gate" and
/// "expert_up" or else "expert_gate_up", "expert_down", "choice_bias", "expert_scale", the shared MLP's with
/// "shared_" before them, and "shared_weight".
struct Experts {
  static constexpr const char* name = "mlp";

  int64_t count = 0;
  int64_t chosen = 0;
  int64_t width = 0;
  /// These are the attributes of the `moe` op.
  std::string activation = "silu";
  std::string routing = "softmax_of_chosen";
  double sum_eps = 0;
  double scale = 1;
  double limit = 0;
  double alpha = 0;

  bool bias = false;
  bool router_bias = false;
  /// A number for each expert: one that is added to its score for choosing, and one for its output.
  bool choice_bias = false;
  bool expert_scale = false;
  /// Checkpoints usually have "expert_gate_up".
  bool fused_gate_up = false;
  /// Its rows are the gate's and the other's by turns.
  bool alternating = false;

  /// One more that every token takes.
  std::optional<Mlp> shared;
  /// The sigmoid of "shared_weight" multiplies it.
  bool weighs_shared = false;

  /// These, with the width and the activation of `mlp`.
  Experts shaped_like(const Mlp& mlp) const;

  Activation add_nodes(GraphBuilder& builder, const Activation& input) const;
  /// Without the shared MLP, and where the router has an input of its own.
  Activation add_routed(GraphBuilder& builder, const Activation& input, const Activation& router_input) const;
};

}  // namespace ck
