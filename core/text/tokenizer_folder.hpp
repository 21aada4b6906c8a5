// The tokenizer of a Hugging Face folder.
#pragma once

#include <array>

#include "support/file.hpp"
#include "text/tokenizer.hpp"

namespace ck {

namespace tokenizer_files {
inline constexpr const char* whole = "tokenizer.json";
inline constexpr const char* config = "tokenizer_config.json";
inline constexpr const char* special_tokens = "special_tokens_map.json";
inline constexpr const char* added_tokens = "added_tokens.json";
inline constexpr const char* sentencepiece = "tokenizer.model";
inline constexpr const char* vocabulary = "vocab.json";
inline constexpr const char* merges = "merges.txt";
inline constexpr const char* word_pieces = "vocab.txt";
/// Mistral's own format, which is not read.
inline constexpr const char* tekken = "tekken.json";

/// Read only in a folder without `whole`.
inline constexpr std::array older{sentencepiece, vocabulary, merges, word_pieces};
/// Read beside either form.
inline constexpr std::array settings{config, special_tokens, added_tokens};
inline constexpr std::array all{whole,         config,     special_tokens, added_tokens,
                                sentencepiece, vocabulary, merges,         word_pieces};
}  // namespace tokenizer_files

/// Whether the folder has a vocabulary in any form. It may still fail to load.
bool has_tokenizer(const fs::path& folder);

/// What AutoTokenizer makes of the folder. As there, config.json may choose the tokenizer's class.
/// `lower_case` puts that stage before the tokenizer's own normaliser.
Tokenizer load_tokenizer(const fs::path& folder, bool lower_case = false);
/// The same as plain data, of which not all has been checked.
TokenizerSpec read_tokenizer_spec(const fs::path& folder);

}  // namespace ck
