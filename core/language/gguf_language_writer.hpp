// Writes what gguf_language.hpp reads.
#pragma once

#include "formats/gguf/metadata.hpp"
#include "support/file.hpp"

namespace ck::gguf {

/// Sets the keys of the tokenizer, the chat templates, the stop tokens and the sampling, for the architecture
/// that `metadata` has. `place` and `generation` are folders or GGUF files, and the second has the generation
/// settings. The tokens are filled up to `vocab_size`.
/// Fails on a tokenizer that GGUF cannot express, and warns of details that are lost.
void write_language(Metadata& metadata, const fs::path& place, const fs::path& generation,
                    int64_t vocab_size);

}  // namespace ck::gguf
