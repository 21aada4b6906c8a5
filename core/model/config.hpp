#pragma once

#include "ir/graph.hpp"
#include "model/decoder.hpp"
#include "support/json.hpp"

namespace ck {

/// Reads a transformers config.json. An option that changes the maths and is not implemented is refused.
Decoder read_config(const Json& config);

}  // namespace ck
