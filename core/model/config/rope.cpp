// RoPE's settings in config.json.
#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "model/config/keys.hpp"

namespace ck {
namespace {

double positive(const Json& value) {
  if (value.number() <= 0) value.reject("must be above 0");
  return value.number();
}

std::optional<Json> find_either(const Json& first, const Json& second, std::string_view key) {
  const std::optional<Json> value = first.find(key);
  return value ? value : second.find(key);
}

/// One set of RoPE parameters, and the config around it.
struct RopeSettings {
  const Json& parameters;
  const Json& config;
  const Decoder& decoder;
  int64_t head_dim;
  double theta;

  double original_context() const {
    const std::optional<Json> value = find_either(config, parameters, "original_max_position_embeddings");
    return value ? positive(*value) : static_cast<double>(decoder.context_window);
  }
};

Rope llama3_scaling(const RopeSettings& settings) {
  const double few_turns = positive(settings.parameters.at("low_freq_factor"));
  const double many_turns = positive(settings.parameters.at("high_freq_factor"));
  if (many_turns < few_turns) settings.parameters.reject("high_freq_factor is below low_freq_factor");
  const RopeBlend blend{.kind = RopeBlend::Kind::llama3,
                        .factor = positive(settings.parameters.at("factor")),
                        .original_context = settings.original_context(),
                        .many_turns = many_turns,
                        .few_turns = few_turns};
  return blended_rope(blend, settings.theta, settings.head_dim);
}

Rope yarn_scaling(const RopeSettings& settings) {
  const Json& parameters = settings.parameters;
  const auto positive_or = [&](std::string_view key, double fallback) {
    return parameters.number_or(key, 0) == 0 ? fallback : positive(parameters.at(key));
  };
  const std::optional<Json> stated_factor = parameters.find("factor");
  RopeBlend yarn{.original_context = settings.original_context()};
  yarn.factor = stated_factor ? positive(*stated_factor)
                              : static_cast<double>(settings.decoder.context_window) / yarn.original_context;
  yarn.many_turns = positive_or("beta_fast", yarn.many_turns);
  yarn.few_turns = positive_or("beta_slow", yarn.few_turns);
  yarn.truncate = parameters.boolean_or("truncate", yarn.truncate);

  Rope rope = blended_rope(yarn, settings.theta, settings.head_dim);
  const double above = parameters.number_or("mscale", 0);
  const double below = parameters.number_or("mscale_all_dim", 0);
  if (above != 0 && below != 0)
    rope.magnitude = yarn_growth(yarn.factor, above) / yarn_growth(yarn.factor, below);
  if (const std::optional<Json> stated = parameters.find("attention_factor"))
    rope.magnitude = positive(*stated);
  return rope;
}

Rope scaled(const RopeSettings& settings) {
  const Json& parameters = settings.parameters;
  const std::string_view type = parameters.string_or("rope_type", parameters.string_or("type", ""));
  if (type.empty() && parameters.find("factor")) parameters.reject("it has a factor but no rope_type");
  if (type.empty() || type == "default") return {settings.theta};
  if (type == "linear") {
    return {settings.theta, std::vector(settings.head_dim / 2, positive(parameters.at("factor")))};
  }
  if (type == "llama3") return llama3_scaling(settings);
  if (type == "yarn") return yarn_scaling(settings);
  parameters.reject(
      fmt::format("RoPE of type \"{}\" is not supported; default, linear, llama3 and yarn are", type));
}

struct ScaledRope {
  Rope rope;
  int64_t window;
};

ScaledRope read_parameters(const Json& parameters, const Json& config, const Decoder& decoder) {
  const std::optional<Json> partial = find_either(parameters, config, "partial_rotary_factor");
  if (partial && partial->number() != 1) partial->reject("partial rotary embeddings are not supported");
  const std::optional<Json> theta = find_either(parameters, config, "rope_theta");
  const RopeSettings settings{parameters, config, decoder,
                              std::get<Attention>(decoder.layers.front().mixer).head_dim,
                              theta ? positive(*theta) : 10'000};
  const Rope rope = scaled(settings);
  if (!rope.is_usable()) parameters.reject("these values give no usable frequencies");
  if (rope.divisors.empty()) return {rope, decoder.context_window};
  const double factor = rope.blend ? rope.blend->factor : rope.divisors.front();
  return {rope, scaled_window(decoder.context_window, settings.original_context(), factor)};
}

// transformers 4 writes rope_scaling and 5 writes rope_parameters. Given both, 5 reads the former alone.
Json parameters_of(const Json& config) {
  const std::optional<Json> older = config.find("rope_scaling");
  const std::optional<Json> newer = config.find("rope_parameters");
  if (!older || older->members().empty()) return newer ? *newer : Json::parse("{}", "");
  if (newer && newer->find("rope_theta") && !find_either(*older, config, "rope_theta")) {
    older->reject("it would hide the rope_theta in rope_parameters; move its keys there");
  }
  return *older;
}

ScaledRope read_for_all_layers(const Json& config, const Decoder& decoder) {
  const Json parameters = parameters_of(config);
  if (!parameters.find("full_attention") && !parameters.find("sliding_attention")) {
    return read_parameters(parameters, config, decoder);
  }
  const auto read_nested = [&](bool sliding) {
    return read_parameters(parameters.at(sliding ? "sliding_attention" : "full_attention"), config, decoder);
  };
  const auto slides = [](const Layer& layer) { return std::get<Attention>(layer.mixer).window != 0; };
  const bool sliding = slides(decoder.layers.front());
  const bool mixed = std::ranges::count(decoder.layers, !sliding, slides) != 0;
  ScaledRope first = read_nested(sliding);
  if (mixed && first.rope != read_nested(!sliding).rope) {
    parameters.reject("RoPE that differs by layer type is not supported");
  }
  return first;
}

}  // namespace

void read_rope(const Json& config, Decoder& decoder) {
  const auto [rope, window] = read_for_all_layers(config, decoder);
  const auto shared = std::make_shared<const Rope>(rope);
  for (Layer& layer : decoder.layers) std::get<Attention>(layer.mixer).rope = shared;
  decoder.stated_window = std::exchange(decoder.context_window, window);
}

}  // namespace ck
