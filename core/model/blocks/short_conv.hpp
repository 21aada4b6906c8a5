#pragma once

#include <cstdint>

namespace ck {

struct Activation;
class GraphBuilder;

/// out(C * convolution(B * x)). Its parts are "conv_in", which stacks B, C and x, "conv" and "conv_out".
struct ShortConv {
  static constexpr const char* name = "attention";

  int64_t taps = 0;
  /// Of all three parts.
  bool bias = false;

  static void add_shared_nodes(GraphBuilder& /*builder*/) {}
  Activation add_nodes(GraphBuilder& builder, const Activation& input) const;
};

}  // namespace ck
