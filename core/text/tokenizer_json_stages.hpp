// The parts of tokenizer.json that are lists of stages.
#pragma once

#include "support/json.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck {

/// Reads the file's normalizer, pre_tokenizer, post_processor and decoder.
void read_stages(const Json& root, TokenizerSpec& spec);

TokenId read_token_id(const Json& value);
[[noreturn]] void refuse_as_unsupported(const Json& value);

}  // namespace ck
