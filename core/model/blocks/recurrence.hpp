// What the blocks with state for each sequence share.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/blocks/builder.hpp"

namespace ck {

/// State with one slot of this shape. Returns its full name.
std::string add_slots(GraphBuilder& builder, const std::string& name, std::vector<Axis> shape);

struct ConvolutionOptions {
  int64_t taps = 0;
  /// As the `activation` op names it.
  std::string activation = "none";
  int64_t dilation = 1;
};

/// A causal convolution of each column. Its part is `name`, and `others` are further arguments of its op.
Activation add_convolution(GraphBuilder& builder, const std::string& name, const Activation& input,
                           const ConvolutionOptions& options, std::vector<Binding> others = {});

}  // namespace ck
