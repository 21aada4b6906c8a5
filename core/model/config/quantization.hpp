// A config's `quantization_config`.
#pragma once

#include "formats/safetensors_scaled.hpp"
#include "support/json.hpp"

namespace ck {

/// Fails on a method whose tensors are not read.
void check_quantization(const Json& config);

/// The part of an FP8 matrix that shares a scale, by the config or its `text_config`. Fails if neither says
/// that the checkpoint is quantised.
ScaleBlock fp8_block(const Json& config);

}  // namespace ck
