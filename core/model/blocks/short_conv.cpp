#include "model/blocks/short_conv.hpp"

#include <utility>

#include "model/blocks/builder.hpp"
#include "model/blocks/recurrence.hpp"

namespace ck {

Activation ShortConv::add_nodes(GraphBuilder& builder, const Activation& input) const {
  const int64_t width = builder.decoder().hidden_size;
  const auto project = [&](const char* node, int64_t third) {
    return builder.linear(node, input, input.width, bias,
                          {.part = "conv_in", .first_row = third * width, .total_rows = 3 * width});
  };
  std::vector<Binding> others{{"before", project("conv_b", 0).buffer},
                              {"after", project("conv_c", 1).buffer}};
  const Activation x = project("conv_x", 2);
  if (bias) others.push_back({"bias", builder.weight("conv", ".bias", {{input.width}})});
  const Activation mixed = add_convolution(builder, "conv", x, {.taps = taps}, std::move(others));
  return builder.linear("conv_out", mixed, input.width, bias);
}

}  // namespace ck
