#include "model/blocks/recurrence.hpp"

#include <algorithm>
#include <utility>

namespace ck {

std::string add_slots(GraphBuilder& builder, const std::string& name, std::vector<Axis> shape) {
  shape.insert(shape.begin(), {builder.dimension("slots", 1)});
  return builder.buffer({.name = name, .role = Role::state, .shape = std::move(shape)});
}

Activation add_convolution(GraphBuilder& builder, const std::string& name, const Activation& input,
                           const ConvolutionOptions& options, std::vector<Binding> others) {
  const std::string taps = builder.dimension("taps", options.taps);
  const std::string kept =
      builder.dimension("kept_rows", std::max<int64_t>(1, (options.taps - 1) * options.dilation));
  others.insert(others.begin(), {{"positions", names::positions},
                                 {"state", add_slots(builder, name + "_state", {{kept}, {input.width}})},
                                 {"weight", builder.weight(name, ".weight", {{input.width}, {taps}})}});
  ByName<Value> attrs{{"activation", options.activation}};
  if (options.dilation != 1) attrs["dilation"] = options.dilation;
  return builder.unary(name, "causal_conv", input, std::move(others), std::move(attrs));
}

}  // namespace ck
