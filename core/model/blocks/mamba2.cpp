#include "model/blocks/mamba2.hpp"

#include <utility>

#include <fmt/core.h>

#include "model/blocks/builder.hpp"
#include "model/blocks/recurrence.hpp"

namespace ck {
namespace {

int64_t convolved_columns(const Mamba2& mamba) { return mamba.width + 2 * mamba.groups * mamba.state_size; }

Activation add_mamba_scan(const Mamba2& mamba, GraphBuilder& builder, const Activation& mixed,
                          const Activation& dt, const std::string& width) {
  const std::vector<Axis> heads{{dt.width}};
  const std::vector<Axis> state{{dt.width},
                                {builder.dimension("mamba_state_size", mamba.state_size, "mamba_d_state")},
                                {builder.dimension("mamba_head_dim", mamba.width / mamba.heads)}};
  const Slice rate{.transform = mamba.log_rate ? Transform::minus_exp : Transform::none};
  ByName<Value> attrs;
  if (mamba.min_step != 0) attrs["min_step"] = mamba.min_step;
  if (mamba.max_step != 0) attrs["max_step"] = mamba.max_step;
  return builder.node({"mamba", mixed.rows, width}, "mamba2_scan",
                      {{"input", mixed.buffer},
                       {"positions", names::positions},
                       {"state", add_slots(builder, "mamba_state", state)},
                       {"dt", dt.buffer},
                       {"dt_bias", builder.weight("mamba_step", ".weight", heads)},
                       {"rate", builder.weight("mamba_rate", ".weight", heads, rate)},
                       {"skip", builder.weight("mamba_skip", ".weight", heads)}},
                      std::move(attrs));
}

Activation add_mamba_norm(const Mamba2& mamba, GraphBuilder& builder, const Activation& input) {
  if (mamba.groups == 1) return add_norm(builder, "mamba_norm", input);
  // The groups of `rmsnorm` would share their gains.
  return builder.unary("mamba_norm", "stream_norm", input,
                       {{"gamma", builder.weight("mamba_norm", ".weight", {{input.width}})}},
                       {{"eps", builder.setting("rms_norm_eps", builder.decoder().norm.eps)},
                        {"width", mamba.width / mamba.groups}});
}

}  // namespace

std::string Mamba2::flaw() const {
  if (convolved_columns(*this) > max_width)
    return fmt::format("Mamba convolves {} columns; the limit is {}", convolved_columns(*this), max_width);
  if (width % heads != 0) return fmt::format("Mamba's {} heads do not divide its {} columns", heads, width);
  if (heads % groups != 0) return fmt::format("Mamba's {} groups do not divide its {} heads", groups, heads);
  return {};
}

Activation Mamba2::add_nodes(GraphBuilder& builder, const Activation& input) const {
  const int64_t convolved = convolved_columns(*this);
  const auto project = [&](const char* node, const std::string& columns, int64_t first_row) {
    return builder.linear(
        node, input, columns, projection_bias,
        {.part = "mamba_in", .first_row = first_row, .total_rows = width + convolved + heads});
  };
  const Activation gate = project("mamba_gate", builder.dimension("mamba_width", width), 0);
  const Activation xbc = project("mamba_xbc", builder.dimension("mamba_xbc_width", convolved), width);
  const Activation dt =
      project("mamba_dt", builder.dimension("mamba_heads", heads, "mamba_n_heads"), width + convolved);

  std::vector<Binding> bias;
  if (conv_bias) bias.push_back({"bias", builder.weight("mamba_conv", ".bias", {{xbc.width}})});
  const Activation mixed = add_convolution(builder, "mamba_conv", xbc,
                                           {.taps = taps, .activation = conv_activation}, std::move(bias));
  const Activation scanned = add_mamba_scan(*this, builder, mixed, dt, gate.width);
  const Activation gated = builder.unary("mamba_gated", "activation", gate, {{"factor", scanned.buffer}},
                                         {{"function", std::string("silu")}});
  return builder.linear("mamba_out", add_mamba_norm(*this, builder, gated), input.width, projection_bias);
}

}  // namespace ck
