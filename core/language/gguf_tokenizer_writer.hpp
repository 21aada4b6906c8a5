// A tokenizer as GGUF's keys, in the form that llama.cpp's converter gives it.
#pragma once

#include "formats/gguf/metadata.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck::gguf {

/// Sets its kind, its tokens, and those that go around a text. Fails, naming the part that has no key.
void write_tokenizer(const TokenizerSpec& spec, int64_t vocab_size, Metadata& metadata);

}  // namespace ck::gguf
