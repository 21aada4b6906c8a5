#include "model/blocks/norm.hpp"

#include <utility>

#include "model/blocks/builder.hpp"

namespace ck {

Activation add_norm(GraphBuilder& builder, const std::string& name, const Activation& input,
                    const std::string& group) {
  return add_norm(builder, builder.decoder().norm, name, input, group);
}

Activation add_norm(GraphBuilder& builder, const Norm& norm, const std::string& name, const Activation& input,
                    const std::string& group) {
  const bool rms = norm.kind == Norm::Kind::rms;
  const std::vector<Axis> shape{{group.empty() ? input.width : group}};
  const Slice gain{.transform = norm.plus_one ? Transform::plus_one : Transform::none};
  std::vector<Binding> weights{{"gamma", builder.weight(name, ".weight", shape, gain)}};
  if (!rms && norm.bias) weights.push_back({"beta", builder.weight(name, ".bias", shape)});
  const char* const layer_op = norm.bias ? "layernorm" : "gain_layernorm";
  return builder.unary(name, rms ? "rmsnorm" : layer_op, input, std::move(weights),
                       {{"eps", builder.setting(rms ? "rms_norm_eps" : "layer_norm_eps", norm.eps)}});
}

}  // namespace ck
