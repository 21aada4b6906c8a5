// The files of a Hugging Face folder.
#pragma once

#include <memory>

#include "formats/stored_tensors.hpp"

namespace ck {

namespace files {
inline constexpr const char* config = "config.json";
inline constexpr const char* generation_config = "generation_config.json";
inline constexpr const char* tokenizer = "tokenizer.json";
inline constexpr const char* chat_template = "chat_template.jinja";
inline constexpr const char* older_chat_template = "chat_template.json";
inline constexpr const char* more_chat_templates = "additional_chat_templates";
/// Ours alone: the keys of a GGUF file that gave the tokenizer, for a model that is written as a folder.
inline constexpr const char* gguf_tokenizer = "tokenizer.gguf";
inline constexpr const char* weights = "model.safetensors";
inline constexpr const char* shard_index = "model.safetensors.index.json";
inline constexpr const char* adapter_config = "adapter_config.json";
inline constexpr const char* adapter_weights = "adapter_model.safetensors";
}  // namespace files

bool has_weights(const fs::path& folder);
/// Fails, saying what to do, if the folder holds weights in a form that is not read.
void refuse_other_weights(const fs::path& folder);
/// `path` is a folder, a safetensors file, a shard index or a GGUF file. For an encoder, the modules of
/// sentence-transformers that lie beside safetensors belong to them.
std::shared_ptr<const StoredTensors> open_checkpoint(const fs::path& path, bool for_encoder = false);

}  // namespace ck
