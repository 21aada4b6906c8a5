#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/blocks/norm.hpp"
#include "model/encoder_settings.hpp"

namespace ck {

struct Activation;
class GraphBuilder;

/// An encoder's end, in place of the head: it pools each text's rows, and takes the result through its steps.
struct Readout {
  struct Dense {
    std::string part;
    int64_t width = 0;
    bool bias = true;
    /// As the `activation` op names it, "tanh", or empty for none.
    std::string activation;
    /// The input is added, through the part's name and "_residual" if it has another width.
    bool residual = false;
  };
  struct Normed {
    std::string part;
    Norm norm;
  };
  struct UnitLength {};
  struct FirstColumns {
    int64_t count = 0;
  };
  /// One row of a head, less another: the log of the odds that the model says yes.
  struct Verdict {
    int64_t yes = 0;
    std::optional<int64_t> no;
    /// The rows of "classifier", or 0 to use the language model's own head.
    int64_t classifier_rows = 0;
  };
  using Step = std::variant<Dense, Normed, UnitLength, FirstColumns, Verdict>;

  /// As the `pool` op names them. The results of several lie side by side.
  std::vector<std::string> pooling;
  std::vector<Step> steps;
  /// With labels, the result is scores.
  EncoderSettings settings;

  /// `hidden` is the output of the last node.
  void add_nodes(GraphBuilder& builder, const Activation& hidden) const;
};

}  // namespace ck
