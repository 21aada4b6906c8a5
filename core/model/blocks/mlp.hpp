#pragma once

#include <cstdint>
#include <string>

namespace ck {

struct Activation;
class GraphBuilder;

/// down(f(up(x))), or with a gate down(f(gate(x)) * up(x)). Its parts have those three names, and
/// "gate_up" may stack the first two.
struct Mlp {
  static constexpr const char* name = "mlp";

  int64_t width = 0;
  /// As the `activation` op names it.
  std::string activation;
  bool gated = false;
  bool bias = false;
  /// Checkpoints usually have "gate_up".
  bool fused_gate_up = false;

  /// `prefix` comes before the names of its parts and nodes.
  Activation add_nodes(GraphBuilder& builder, const Activation& input, const std::string& prefix = {}) const;
};

}  // namespace ck
