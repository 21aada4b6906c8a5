#pragma once

#include "model/families/llama.hpp"

namespace ck::families::qwen2 {

/// The defaults and the windows, which later Qwens keep.
llama::Variant variant_of(const Json& config);

}  // namespace ck::families::qwen2
