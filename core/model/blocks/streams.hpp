#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace ck {

struct Activation;
class GraphBuilder;

/// A residual of several streams. A block reads a gated mean of their norms, and adds its output to each
/// with a gate of its own. The parts are the block's name and "_norm", "_mix_up", and "_mix_down" and
/// "_inject" or else "_mix_down_inject". For the head that name is "final", and nothing is injected.
struct Streams {
  int64_t count = 0;
  /// Of the gates that mix them.
  int64_t rank = 0;

  /// Each stream starts as a copy.
  Activation spread(GraphBuilder& builder, const Activation& embedding) const;
  /// The streams after `block`.
  Activation add_branch(GraphBuilder& builder, const std::string& name, const Activation& hidden,
                        const std::function<Activation(const Activation&)>& block) const;
  /// The head's input.
  Activation merge(GraphBuilder& builder, const Activation& hidden) const;
};

/// The decoder's norm of each stream, with gains of its own.
Activation add_stream_norm(GraphBuilder& builder, const std::string& name, const Activation& input);
/// The dimension of one stream.
std::string stream_width(GraphBuilder& builder);

}  // namespace ck
