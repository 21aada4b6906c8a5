// Readers of the keys that many families' config.json has.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/decoder.hpp"
#include "support/json.hpp"

namespace ck {

/// A whole number from 1 to `max`.
int64_t read_size(const Json& config, std::string_view key, int64_t fallback, int64_t max = max_width);
/// For keys where null differs from absence: it gives 0.
int64_t read_nullable_size(const Json& config, std::string_view key, int64_t fallback, int64_t max);
double read_epsilon(const Json& config, std::string_view key, double fallback);
/// The `activation` op's name for one of transformers'. Empty if it has none.
std::string_view activation_named(std::string_view name);
/// As the `activation` op names it.
std::string read_activation(const Json& config, std::string_view key, std::string_view fallback);
/// A number above 0, such as a multiplier.
double read_factor(const Json& config, std::string_view key, double fallback);
/// The strings of `layer_types`, if it is there. Fails unless it has one for each layer.
std::vector<Json> read_layer_types(const Json& config, int64_t layers, std::string_view key = "layer_types");
/// The count of experts, and how many a token takes. Their activation is SiLU.
Experts read_experts(const Json& config, int64_t default_count, int64_t default_chosen);

/// What sets a family's RoPE apart.
struct RopeOptions {
  double default_theta = 10'000;
  /// A JSON object, for a config that has no parameters.
  std::string_view default_parameters = "{}";
  /// The default of `partial_rotary_factor`, for a family that takes one.
  std::optional<double> partial;
  /// Phi's: "yarn" and "su" mean "longrope", and this is the default original context.
  int64_t long_from = 0;
};

/// `rope_parameters` in either spelling.
Json rope_parameters_of(const Json& config, const RopeOptions& options = {});
/// From one set of `parameters`. It extends the decoder's window to match.
std::shared_ptr<const Rope> read_rope_parameters(const Json& parameters, const Json& config, int64_t head_dim,
                                                 Decoder& decoder, const RopeOptions& options = {});
/// Gives one RoPE to the attention of all the decoder's layers.
void read_rope(const Json& config, Decoder& decoder, const RopeOptions& options = {});

}  // namespace ck
