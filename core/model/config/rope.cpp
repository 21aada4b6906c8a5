// RoPE's settings in config.json.
#include <algorithm>
#include <cmath>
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
  const RopeOptions& options;
  int64_t stated_window;
  /// Of a head, those that turn.
  int64_t columns;
  double theta;

  double original_context() const {
    // transformers' class for Phi has a default for the config's key, which hides the parameters' own.
    constexpr std::string_view key = "original_max_position_embeddings";
    const std::optional<Json> value =
        options.long_from != 0 ? config.find(key) : find_either(config, parameters, key);
    if (value) return positive(*value);
    return static_cast<double>(options.long_from != 0 ? options.long_from : stated_window);
  }

  /// How far the context was extended.
  double factor() const {
    const std::optional<Json> stated = parameters.find("factor");
    return stated ? positive(*stated) : static_cast<double>(stated_window) / original_context();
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
  return blended_rope(blend, settings.theta, settings.columns);
}

Rope yarn_scaling(const RopeSettings& settings) {
  const Json& parameters = settings.parameters;
  const auto positive_or = [&](std::string_view key, double fallback) {
    return parameters.number_or(key, 0) == 0 ? fallback : positive(parameters.at(key));
  };
  RopeBlend yarn{.factor = settings.factor(), .original_context = settings.original_context()};
  yarn.many_turns = positive_or("beta_fast", yarn.many_turns);
  yarn.few_turns = positive_or("beta_slow", yarn.few_turns);
  yarn.truncate = parameters.boolean_or("truncate", yarn.truncate);

  Rope rope = blended_rope(yarn, settings.theta, settings.columns);
  const double above = parameters.number_or("mscale", 0);
  const double below = parameters.number_or("mscale_all_dim", 0);
  if (above != 0 && below != 0)
    rope.magnitude = yarn_growth(yarn.factor, above) / yarn_growth(yarn.factor, below);
  if (const std::optional<Json> stated = parameters.find("attention_factor"))
    rope.magnitude = positive(*stated);
  return rope;
}

Rope long_scaling(const RopeSettings& settings) {
  const auto divisors = [&](std::string_view key) {
    const Json list = settings.parameters.at(key);
    std::vector<double> values;
    for (const Json& item : list.items()) values.push_back(positive(item));
    if (std::ssize(values) != settings.columns / 2)
      list.reject(fmt::format("{} entries for {} frequencies", values.size(), settings.columns / 2));
    return values;
  };
  const double original = std::min(settings.original_context(), static_cast<double>(max_positions));
  const double growth = std::sqrt(1 + std::log(std::max(settings.factor(), 1.0)) / std::log(original));
  return {.theta = settings.theta,
          .divisors = divisors("short_factor"),
          .magnitude = read_factor(settings.parameters, "attention_factor", growth),
          .long_divisors = divisors("long_factor"),
          .long_from = static_cast<int64_t>(original)};
}

// It has the frequencies of a whole head, of which only the fastest turn.
Rope proportional_scaling(const RopeSettings& settings, double share) {
  Rope rope{settings.theta, std::vector(settings.columns / 2, Rope::still)};
  const auto turning = static_cast<int64_t>(share * static_cast<double>(settings.columns)) / 2;
  std::fill_n(rope.divisors.begin(), turning, read_factor(settings.parameters, "factor", 1));
  return rope;
}

Rope scaled(const RopeSettings& settings, std::string_view type) {
  const Json& parameters = settings.parameters;
  if (type.empty() && parameters.find("factor")) parameters.reject("it has a factor but no rope_type");
  if (type.empty() || type == "default") return {settings.theta};
  if (type == "longrope" || (settings.options.long_from != 0 && (type == "su" || type == "yarn")))
    return long_scaling(settings);
  if (type == "linear")
    return {settings.theta, std::vector(settings.columns / 2, positive(parameters.at("factor")))};
  if (type == "llama3") return llama3_scaling(settings);
  if (type == "yarn") return yarn_scaling(settings);
  parameters.reject(fmt::format(
      "RoPE of type \"{}\" is not supported; default, linear, llama3, yarn, longrope and proportional are",
      type));
}

/// The share of a head that turns.
double turning_share(const Json& parameters, const Json& config, std::optional<double> fallback) {
  const std::optional<Json> stated = find_either(parameters, config, "partial_rotary_factor");
  if (!stated) return fallback.value_or(1);
  if (!fallback && stated->number() != 1)
    stated->reject("partial rotary embeddings are not supported in this family");
  if (positive(*stated) > 1) stated->reject("must not be above 1");
  return stated->number();
}

}  // namespace

// transformers 4 writes rope_scaling and 5 writes rope_parameters. Given both, 5 reads the former alone.
Json rope_parameters_of(const Json& config, const RopeOptions& options) {
  const std::optional<Json> older = config.find("rope_scaling");
  const std::optional<Json> newer = config.find("rope_parameters");
  if (!older || older->members().empty())
    return newer ? *newer : Json::parse(options.default_parameters, "the default RoPE");
  if (newer && newer->find("rope_theta") && !find_either(*older, config, "rope_theta")) {
    older->reject("it would hide the rope_theta in rope_parameters; move its keys there");
  }
  return *older;
}

std::shared_ptr<const Rope> read_rope_parameters(const Json& parameters, const Json& config, int64_t head_dim,
                                                 Decoder& decoder, const RopeOptions& options) {
  if (decoder.stated_window == 0) decoder.stated_window = decoder.context_window;
  const std::string_view type = parameters.string_or("rope_type", parameters.string_or("type", ""));
  const bool proportional = type == "proportional";
  const double share =
      turning_share(parameters, config, proportional ? options.partial.value_or(1) : options.partial);
  const int64_t columns =
      proportional ? head_dim : static_cast<int64_t>(share * static_cast<double>(head_dim));
  if (columns == 0 || columns % 2 != 0)
    config.reject(fmt::format("{} columns of a head would turn, but RoPE needs an even number", columns));
  const std::optional<Json> theta = find_either(parameters, config, "rope_theta");
  const RopeSettings settings{parameters, config,
                              options,    decoder.stated_window,
                              columns,    theta ? positive(*theta) : options.default_theta};
  Rope rope = proportional ? proportional_scaling(settings, share) : scaled(settings, type);
  if (!rope.is_usable()) parameters.reject("these values give no usable frequencies");
  if (columns != head_dim) rope.columns = columns;
  if (rope.blend || type == "linear") {
    const double factor = rope.blend ? rope.blend->factor : rope.divisors.front();
    decoder.context_window = std::max(
        decoder.context_window, scaled_window(decoder.stated_window, settings.original_context(), factor));
  }
  return std::make_shared<const Rope>(std::move(rope));
}

void read_rope(const Json& config, Decoder& decoder, const RopeOptions& options) {
  const Json parameters = rope_parameters_of(config, options);
  const bool nested = parameters.find("full_attention") || parameters.find("sliding_attention");
  const Attention& first = std::get<Attention>(decoder.layers.front().mixer);
  const auto read = [&](bool sliding) {
    return read_rope_parameters(
        nested ? parameters.at(sliding ? "sliding_attention" : "full_attention") : parameters, config,
        first.head_dim, decoder, options);
  };
  const auto slides = [](const Layer& layer) { return std::get<Attention>(layer.mixer).window != 0; };
  const bool sliding = first.window != 0;
  const std::shared_ptr<const Rope> rope = read(sliding);
  if (std::ranges::count(decoder.layers, !sliding, slides) != 0 && *rope != *read(!sliding))
    parameters.reject("RoPE that differs by layer type is not supported in this family");
  for (Layer& layer : decoder.layers) std::get<Attention>(layer.mixer).rope = rope;
}

}  // namespace ck
