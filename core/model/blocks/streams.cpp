#include "model/blocks/streams.hpp"

#include "model/blocks/builder.hpp"

namespace ck {
namespace {

std::string mixing_rank(const Streams& streams, GraphBuilder& builder) {
  return builder.dimension("mix_rank", streams.rank, "hc_lowrank");
}

Activation mix_streams(const Streams& streams, GraphBuilder& builder, const std::string& name,
                       const Activation& normed, const Activation& down) {
  const Activation scaled =
      builder.scaled(name + "_mix_scaled", down, "stream_share", 1 / static_cast<double>(streams.count));
  const Activation gates = builder.linear(
      name + "_mix_up", builder.activated(name + "_mix_activated", scaled, "silu"), normed.width, false);
  return builder.node({name + "_mix", normed.rows, stream_width(builder)}, "mix_streams",
                      {{"streams", normed.buffer}, {"gates", gates.buffer}});
}

}  // namespace

std::string stream_width(GraphBuilder& builder) {
  return builder.dimension("embed", builder.decoder().hidden_size);
}

Activation add_stream_norm(GraphBuilder& builder, const std::string& name, const Activation& input) {
  const Decoder& decoder = builder.decoder();
  const Slice gain{.transform = decoder.norm.plus_one ? Transform::plus_one : Transform::none};
  return builder.unary(name, "stream_norm", input,
                       {{"gamma", builder.weight(name, ".weight", {{input.width}}, gain)}},
                       {{"eps", builder.setting("rms_norm_eps", decoder.norm.eps)},
                        {"width", builder.setting("hidden_size", decoder.hidden_size)}});
}

Activation Streams::spread(GraphBuilder& builder, const Activation& embedding) const {
  const std::string width = builder.dimension("streams_width", count * builder.decoder().hidden_size);
  return builder.node({"streams", embedding.rows, width}, "add_to_streams", {{"input", embedding.buffer}});
}

Activation Streams::add_branch(GraphBuilder& builder, const std::string& name, const Activation& hidden,
                               const std::function<Activation(const Activation&)>& block) const {
  const Activation normed = add_stream_norm(builder, name + "_norm", hidden);
  const auto [down, gates] = builder.linear_pair(
      name + "_mix_down_inject", normed, {name + "_mix_down", mixing_rank(*this, builder)},
      {name + "_inject", builder.dimension("streams", count, "hc_count")});
  const Activation added = block(mix_streams(*this, builder, name, normed, down));
  return builder.node({name + "_residual", hidden.rows, hidden.width}, "add_to_streams",
                      {{"input", added.buffer}, {"streams", hidden.buffer}, {"gates", gates.buffer}});
}

Activation Streams::merge(GraphBuilder& builder, const Activation& hidden) const {
  const Activation normed = add_stream_norm(builder, "final_norm", hidden);
  return mix_streams(*this, builder, "final", normed,
                     builder.linear("final_mix_down", normed, mixing_rank(*this, builder), false));
}

}  // namespace ck
