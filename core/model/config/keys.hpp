// Readers of the keys that many families' config.json has.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/decoder.hpp"
#include "support/json.hpp"

namespace ck {

/// A whole number from 1 to `max`.
int64_t read_size(const Json& config, std::string_view key, int64_t fallback, int64_t max = max_width);
/// For keys where null differs from absence: it gives 0.
int64_t read_nullable_size(const Json& config, std::string_view key, int64_t fallback, int64_t max);
double read_epsilon(const Json& config, std::string_view key, double fallback);
/// As the `activation` op names it.
std::string read_activation(const Json& config, std::string_view key, std::string_view fallback);
/// Gives RoPE to the attention of all the decoder's layers, and extends its window to match.
void read_rope(const Json& config, Decoder& decoder);

}  // namespace ck
