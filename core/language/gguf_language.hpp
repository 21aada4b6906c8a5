// What a GGUF file says about text: its tokenizer, its chat template and how to generate.
#pragma once

#include <optional>

#include "chat/chat_template.hpp"
#include "formats/gguf/file.hpp"
#include "language/generation_config.hpp"
#include "text/tokenizer.hpp"

namespace ck::gguf {

/// Fails if the file has no tokenizer, or one of another kind.
Tokenizer read_tokenizer(const File& file);
std::optional<ChatTemplate> read_chat_template(const File& file);
GenerationConfig read_generation_config(const File& file);

}  // namespace ck::gguf
