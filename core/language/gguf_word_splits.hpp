// What the values of tokenizer.ggml.pre stand for. A file holds the name alone.
#pragma once

#include <string_view>
#include <vector>

#include "formats/gguf/file.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck::gguf {

struct WordSplit {
  std::vector<std::string_view> names;
  /// Each cuts the words of the one before.
  std::vector<std::string_view> patterns;
  bool ignore_merges = false;
  bool adds_bos = false;

  std::vector<PreTokenizerStage> stages() const;
};

/// Fails on an unknown name, since a guess would give other ids than the model was trained on.
WordSplit word_split(const File& file);
/// The name for a byte-level tokenizer. Fails if none cuts words as it does.
std::string_view name_of_word_split(const TokenizerSpec& spec, std::string_view architecture);

}  // namespace ck::gguf
