// The tokenizers of folders from before tokenizer.json.
#pragma once

#include "text/declared_tokens.hpp"
#include "text/tokenizer_settings.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck {

/// Reads vocab.json and merges.txt. The stages are left to the class.
TokenizerSpec read_vocabulary_and_merges(const fs::path& folder);
/// Reads vocab.txt, and leaves the same.
TokenizerSpec read_word_pieces(const fs::path& folder, const TokenizerSettings& settings);

/// Reads tokenizer.model, whose special pieces join `settings`. A model's own class takes the pieces alone,
/// and its stages are left to it. For the generic one the file gives the stages too.
TokenizerSpec read_sentencepiece(const fs::path& folder, TokenizerSettings& settings,
                                 NumberedTokens& numbered);

}  // namespace ck
