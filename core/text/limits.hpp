// A tokenizer comes with a downloaded model, so what it can make of a short text is bounded.
#pragma once

#include "text/tokenizer_spec.hpp"

namespace ck {

/// Fails on stages that could multiply the size of a text, and on an added token that is too long to search
/// for.
void check_limits(const TokenizerSpec& spec);

}  // namespace ck
