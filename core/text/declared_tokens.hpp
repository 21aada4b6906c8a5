// The added tokens that a folder declares outside tokenizer.json.
#pragma once

#include <map>

#include "text/tokenizer_settings.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck {

using NumberedTokens = std::map<TokenId, AddedToken>;

/// Those of `added_tokens_decoder`. Without it, those of added_tokens.json, and over them `known`.
NumberedTokens read_numbered_tokens(const fs::path& folder, const TokenizerSettings& settings,
                                    const std::vector<AddedToken>& known);

/// As in `transformers`, a token has its id in the vocabulary, or else the next free one.
void add_declared_tokens(const fs::path& folder, const NumberedTokens& numbered,
                         const TokenizerSettings& settings, TokenizerSpec& spec);

}  // namespace ck
