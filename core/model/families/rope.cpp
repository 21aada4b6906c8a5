// RoPE's settings in config.json, with each kind of scaling reduced to one divisor per frequency.
#include <algorithm>
#include <cmath>
#include <numbers>

#include <fmt/core.h>

#include "model/families/family.hpp"

namespace ck {
namespace {

constexpr double full_turn = 2 * std::numbers::pi;

double positive(const Json& value) {
  if (value.number() <= 0) value.reject("must be above 0");
  return value.number();
}

std::optional<Json> find_either(const Json& first, const Json& second, std::string_view key) {
  const std::optional<Json> value = first.find(key);
  return value ? value : second.find(key);
}

/// The divisor of a frequency of which `share` is slowed by `factor` and the rest is kept.
double blended_divisor(double share, double factor) {
  share = std::clamp(share, 0.0, 1.0);
  return 1 / (1 - share + share / factor);
}

/// One set of RoPE parameters, and the config around it.
struct RopeSettings {
  const Json& parameters;
  const Json& config;
  const Decoder& decoder;
  double theta;

  int64_t frequencies() const { return decoder.head_dim / 2; }
  double original_context() const {
    const std::optional<Json> value = find_either(config, parameters, "original_max_position_embeddings");
    return value ? positive(*value) : static_cast<double>(decoder.context_window);
  }
};

// Frequencies that turn often within the original context are kept, and those that turn seldom are slowed.
Rope llama3_scaling(const RopeSettings& settings) {
  const double factor = positive(settings.parameters.at("factor"));
  const double few_turns = positive(settings.parameters.at("low_freq_factor"));
  const double many_turns = positive(settings.parameters.at("high_freq_factor"));
  if (many_turns < few_turns) settings.parameters.reject("high_freq_factor is below low_freq_factor");
  Rope rope{settings.theta};
  for (int64_t i = 0; i < settings.frequencies(); ++i) {
    const double exponent = static_cast<double>(i) / static_cast<double>(settings.frequencies());
    const double turns = settings.original_context() / full_turn / std::pow(settings.theta, exponent);
    const double share = turns >= many_turns ? 0 : (many_turns - turns) / (many_turns - few_turns);
    rope.divisors.push_back(blended_divisor(share, factor));
  }
  return rope;
}

double yarn_growth(double factor, double weight = 1) {
  return 1 + 0.1 * weight * std::log(std::max(factor, 1.0));
}

Rope yarn_scaling(const RopeSettings& settings) {
  const Json& parameters = settings.parameters;
  const auto positive_or = [&](std::string_view key, double fallback) {
    return parameters.number_or(key, 0) == 0 ? fallback : positive(parameters.at(key));
  };
  const std::optional<Json> stated_factor = parameters.find("factor");
  Yarn yarn{.original_context = settings.original_context()};
  yarn.factor = stated_factor ? positive(*stated_factor)
                              : static_cast<double>(settings.decoder.context_window) / yarn.original_context;
  yarn.beta_fast = positive_or("beta_fast", yarn.beta_fast);
  yarn.beta_slow = positive_or("beta_slow", yarn.beta_slow);
  yarn.truncate = parameters.boolean_or("truncate", yarn.truncate);

  Rope rope = yarn_rope(yarn, settings.theta, settings.decoder.head_dim);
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
    return {settings.theta, std::vector(settings.frequencies(), positive(parameters.at("factor")))};
  }
  if (type == "llama3") return llama3_scaling(settings);
  if (type == "yarn") return yarn_scaling(settings);
  parameters.reject(
      fmt::format("RoPE of type \"{}\" is not supported; default, linear, llama3 and yarn are", type));
}

Rope read_parameters(const Json& parameters, const Json& config, const Decoder& decoder) {
  const std::optional<Json> partial = find_either(parameters, config, "partial_rotary_factor");
  if (partial && partial->number() != 1) partial->reject("partial rotary embeddings are not supported");
  const std::optional<Json> theta = find_either(parameters, config, "rope_theta");
  Rope rope = scaled({parameters, config, decoder, theta ? positive(*theta) : 10'000});
  if (!rope.is_usable()) parameters.reject("these values give no usable frequencies");
  return rope;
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

}  // namespace

// As llama3, but the blend is linear in the frequency's index.
Rope yarn_rope(const Yarn& yarn, double theta, int64_t head_dim) {
  const int64_t frequencies = head_dim / 2;
  const auto index_with_turns = [&](double turns) {
    return static_cast<double>(frequencies) * std::log(yarn.original_context / full_turn / turns) /
           std::log(theta);
  };
  double last_kept = index_with_turns(yarn.beta_fast);
  double first_slowed = index_with_turns(yarn.beta_slow);
  if (yarn.truncate) {
    last_kept = std::floor(last_kept);
    first_slowed = std::ceil(first_slowed);
  }
  last_kept = std::max(last_kept, 0.0);
  first_slowed = std::min(first_slowed, static_cast<double>(head_dim - 1));
  const double ramp = first_slowed == last_kept ? 0.001 : first_slowed - last_kept;

  Rope rope{.theta = theta, .magnitude = yarn_growth(yarn.factor)};
  for (int64_t i = 0; i < frequencies; ++i) {
    rope.divisors.push_back(blended_divisor((static_cast<double>(i) - last_kept) / ramp, yarn.factor));
  }
  return rope;
}

Rope read_rope(const Json& config, const Decoder& decoder) {
  const Json parameters = parameters_of(config);
  if (!parameters.find("full_attention") && !parameters.find("sliding_attention")) {
    return read_parameters(parameters, config, decoder);
  }
  const auto read_nested = [&](bool sliding) {
    return read_parameters(parameters.at(sliding ? "sliding_attention" : "full_attention"), config, decoder);
  };
  const bool sliding = decoder.layers.front().sliding;
  const bool mixed = std::ranges::count(decoder.layers, !sliding, &DecoderLayer::sliding) != 0;
  Rope rope = read_nested(sliding);
  if (mixed && rope != read_nested(!sliding)) {
    parameters.reject("RoPE that differs by layer type is not supported");
  }
  return rope;
}

}  // namespace ck
